package dataset

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

func TestAFolderPerClass(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	for _, stray := range []string{"cat/._a.JPG", "cat/.DS_Store", "cat/notes.txt", "cat/clip.mp4", "__MACOSX/cat/a.jpg"} {
		testkit.WriteIn(t, dir, stray, nil)
	}
	cat, deep := testkit.WriteIn(t, dir, "cat/a.JPG", nil), testkit.WriteIn(t, dir, "cat/night/b.png", nil)
	testkit.WriteIn(t, elsewhere, "c.webp", nil)
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(dir, "dog")))
	require.NoError(t, os.Symlink(dir, filepath.Join(dir, "cat", "loop")))

	examples, err := Examples(dir)
	require.NoError(t, err)
	assert.Equal(t, []Example{{cat, "cat"}, {deep, "cat"}, {filepath.Join(dir, "dog/c.webp"), "dog"}}, examples)
	media, err := Media(dir)
	require.NoError(t, err)
	assert.Len(t, media, 4)
	_, err = Examples(t.TempDir())
	assert.ErrorContains(t, err, "holds no photos")
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	for _, table := range []string{
		"a b.jpg\ttiger cat\nc.png\t7\n",
		"a b.jpg\ttiger cat\tn01,x\nc.png\t7\t\n\t\t\n",
		"class,file\ntiger cat,a b.jpg\n7,c.png\n",
		"\ufeffMy photos\r\n\r\nfile;class\r\na b.jpg; tiger cat \r\nc.png;7",
		"\"file\",\"class\"\n\"a b.jpg\", \"tiger cat\"\n\n\"c.png\",\"7\"\n",
	} {
		dir := filepath.Dir(testkit.Write(t, tableName, []byte(table)))
		examples, err := Examples(dir)
		require.NoError(t, err, table)
		assert.Equal(t, []Example{{filepath.Join(dir, "a b.jpg"), "tiger cat"}, {filepath.Join(dir, "c.png"), "7"}}, examples, table)
	}
	for table, want := range map[string]string{"": "lists no photos", "a.jpg,1\nb.jpg\n": "line 2", "a.jpg,1\nb.jpg;2\n": "line 2", "1,a.jpg,x\n": "must begin"} {
		_, err := Examples(testkit.Write(t, "table.csv", []byte(table)))
		assert.ErrorContains(t, err, want)
	}
}

func TestClasses(t *testing.T) {
	classes := NewClasses([]string{"crane", "tiger cat", "0", "crane"})
	for class, want := range map[string][]int{"Tiger_Cat": {1}, "crane": {0, 3}, "3": {3}, "0": {2}, "4": nil, "dog": nil, "": nil} {
		got, err := classes.Of(Example{Class: class})
		assert.Equal(t, want, got, class)
		assert.Equal(t, want == nil, err != nil, class)
	}
}

func TestLabelListsAsPeopleSaveThem(t *testing.T) {
	for _, content := range []string{"gate open\nit's shut\n", "\ufeff\r\n\"gate open\" \r\n\r\n'it''s shut'"} {
		labels, err := Labels(testkit.Write(t, "labels.txt", []byte(content)))
		require.NoError(t, err)
		assert.Equal(t, []string{"gate open", "it's shut"}, labels)
	}
	for _, content := range []string{"a\n1\topen\n", "a\nge\xf6ffnet\n"} {
		_, err := Labels(testkit.Write(t, "labels.txt", []byte(content)))
		assert.ErrorContains(t, err, "line 2")
	}
}

func TestNumberedLists(t *testing.T) {
	for content, want := range map[string][]string{
		"0 gate open\n1 shut\n":    {"gate open", "shut"},
		"1\tshut\n0:  'gate open'": {"gate open", "shut"},
		"1 euro\n2 euro\n":         {"1 euro", "2 euro"},
		"0\n1\n":                   {"0", "1"},
	} {
		names, err := List(content)
		require.NoError(t, err)
		assert.Equal(t, want, names)
	}
}
