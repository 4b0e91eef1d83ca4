package dataset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

func TestLabelsAsJSON(t *testing.T) {
	for _, content := range []string{`{"shut": 1, "wide open": 0}`, "\ufeff" + `{"1": "shut", "0": "wide open"}`, ` ["wide open", "shut"]`} {
		labels, err := Labels(testkit.Write(t, "labels.txt", []byte(content)))
		require.NoError(t, err)
		assert.Equal(t, []string{"wide open", "shut"}, labels)
	}
	for content, want := range map[string]string{
		`{"a": 1, "b": 2}`:       "no class has the index 0",
		`{"a": 0, "b": 0}`:       "no class has the index 1",
		`{'a': 0, 'b': 1}`:       "json.dump",
		`{"a": 0, "unknown": 1}`: "lack of a label",
		`{}`:                     "is empty",
	} {
		_, err := Labels(testkit.Write(t, "labels.json", []byte(content)))
		assert.ErrorContains(t, err, want)
	}
}

func TestATrainingFolderIsSortedAsImageFolderSortsIt(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"ant/a.jpg", "Zebra/a.jpg", "2/a.jpg", "10/a.jpg", "Ähre/a.jpg", "notes.txt"} {
		testkit.WriteIn(t, dir, name, nil)
	}
	labels, err := Labels(dir)
	require.NoError(t, err)
	assert.Equal(t, []string{"10", "2", "Zebra", "ant", "Ähre"}, labels)
}

func FuzzLabels(f *testing.F) {
	f.Add(`{"a": 0, "b": 1}`)
	f.Add("'a'\nb")
	f.Fuzz(func(t *testing.T, content string) {
		_, _ = jsonLabels([]byte(content))
		if labels, err := List(content); err == nil {
			require.NotEmpty(t, labels)
			require.NotContains(t, labels, "")
		}
	})
}
