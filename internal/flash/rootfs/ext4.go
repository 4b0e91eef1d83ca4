package rootfs

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"edged/internal/flash/tool"
)

// InExt4 returns the root in a file system that is not mounted, as e2fsprogs name it. It takes no privilege.
func InExt4(ctx context.Context, device string) *Root {
	return &Root{tree: ext4{ctx, device, map[string]bool{"/": true}}}
}

type ext4 struct {
	ctx    context.Context
	device string
	// folders spares a process for each part of each path.
	folders map[string]bool
}

func quote(path string) string { return `"` + strings.ReplaceAll(path, `"`, `""`) + `"` }

var banner = regexp.MustCompile(`^debugfs \d.*\n`)

// run goes by what debugfs complains of, since it exits with 0 whatever happens.
func (e ext4) run(stdin io.Reader, stdout io.Writer, arguments ...string) error {
	var complaints strings.Builder
	command := tool.Command(e.ctx, "debugfs", append(arguments, e.device)...)
	command.Stdin, command.Stdout, command.Stderr = stdin, stdout, &complaints
	if _, err := tool.Output(command); err != nil {
		return err
	}
	if complaint := tool.LastWords(banner.ReplaceAllString(complaints.String(), "")); complaint != "" {
		return fmt.Errorf("debugfs: %s", complaint)
	}
	return nil
}

func (e ext4) ask(request, path string) (string, error) {
	var answer strings.Builder
	err := e.run(nil, &answer, "-R", request+" "+quote(path))
	return answer.String(), err
}

// change runs requests in the folder of a path. Not every request takes more than a name.
func (e ext4) change(name string, requests ...string) error {
	if strings.ContainsAny(name, "\r\n") {
		return fmt.Errorf("%q has a line break: rename it", name)
	}
	script := "cd " + quote(path.Dir(name)) + "\n" + strings.Join(requests, "\n") + "\n"
	return e.run(strings.NewReader(script), io.Discard, "-w", "-f", "-")
}

// here keeps debugfs from taking a name for an option or an inode's number.
func here(name string) string { return quote("./" + path.Base(name)) }

var (
	inodeType = regexp.MustCompile(`^Inode: \d+\s+Type: (\w+)`)
	shortLink = regexp.MustCompile(`(?m)^Fast link dest: "(.*)"$`)
	listed    = regexp.MustCompile(`(?m)^/[1-9]\d*/\d+/\d+/\d+/([^/]+)/`)
)

func (e ext4) lstat(path string) (Kind, string, error) {
	if e.folders[path] {
		return Folder, "", nil
	}
	answer, err := e.ask("stat", path)
	switch found := inodeType.FindStringSubmatch(answer); {
	case err != nil && (strings.Contains(err.Error(), "File not found") || strings.Contains(err.Error(), "not a directory")):
		return Absent, "", nil
	case err != nil:
		return Absent, "", err
	case found == nil:
		return Absent, "", fmt.Errorf("debugfs does not say what %s is", path)
	case found[1] == "directory":
		e.folders[path] = true
		return Folder, "", nil
	case found[1] != "symlink":
		return File, "", nil
	}
	if short := shortLink.FindStringSubmatch(answer); short != nil {
		return link, short[1], nil
	}
	target, err := e.ask("cat", path)
	return link, target, err
}

func (e ext4) list(dir string) (names []string, err error) {
	answer, err := e.ask("ls -p", dir)
	for _, entry := range listed.FindAllStringSubmatch(answer, -1) {
		if entry[1] != "." && entry[1] != ".." {
			names = append(names, entry[1])
		}
	}
	return names, err
}

func (e ext4) read(path string, to io.Writer) error { return e.run(nil, to, "-R", "cat "+quote(path)) }

func (e ext4) mkdir(name string) error { return e.change(name, "mkdir "+here(name)) }

func (e ext4) symlink(name, target string) error {
	return e.change(name, "symlink "+here(name)+" "+quote(target))
}

func (e ext4) write(name, from string, mode fs.FileMode) error {
	if kind, _, _ := e.lstat(name); kind != Absent {
		if err := e.remove(name); err != nil {
			return err
		}
	}
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	const regular = 0o100000
	return e.change(name, fmt.Sprintf("write /proc/%d/fd/%d %s", os.Getpid(), file.Fd(), quote(path.Base(name))),
		fmt.Sprintf("set_inode_field %s mode 0%o", here(name), regular|uint32(mode.Perm())))
}

func (e ext4) remove(name string) error { return e.change(name, "rm "+here(name)) }
