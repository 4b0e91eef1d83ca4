package flash

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"edged/internal/flash/apt"
	"edged/internal/flash/firstboot"
	"edged/internal/flash/rootfs"
)

const (
	defaultTarget = "/etc/systemd/system/default.target"
	// workingRoom is for the outbox, examples, the journal and dpkg's own files.
	workingRoom = 256 << 20
)

// plan is all that will be written. It holds apt's cache until it is closed.
type plan struct {
	*setup
	*apt.Apt
	packages []string
	// written is the size of what is written now, and needed the room that the device must have for all.
	written, needed int64
}

// plan checks the root, and fetches what it lacks. It does not change it.
func (j *job) plan(ctx context.Context, root *rootfs.Root, target string) (*plan, error) {
	system, err := root.System()
	switch {
	case err != nil:
		return nil, Invalid{fmt.Errorf("%s: %w", target, err)}
	case system.Architecture != "arm64" && system.Architecture != "amd64":
		return nil, Invalid{fmt.Errorf("%s is for the architecture %s, and edged runs on arm64 and amd64: use a 64-bit image", target, system.Architecture)}
	case system.Platform != j.deb.Platform:
		what := map[bool]string{true: "distribution", false: "architecture"}[system.Architecture == j.deb.Architecture]
		return nil, Invalid{fmt.Errorf("wrong %s: the package is for %s, and the image is %s: build one with `make deb TARGET=%s`", what, j.deb.Platform, system.Platform, target)}
	case system.Versions["systemd"] == "":
		return nil, Invalid{fmt.Errorf("%s has no systemd, which would start edged: use the vendor's whole image", target)}
	}
	p := &plan{}
	if p.setup, err = j.setUp(root); err != nil {
		return nil, err
	}
	wanted, err := p.addTimeServer(system)
	if err != nil {
		return nil, err
	}
	for to := range p.files {
		if root.Kind(to) == rootfs.Folder {
			return nil, Invalid{fmt.Errorf("%s is a folder in the image: to add a file to it, write %[1]s/", to)}
		}
	}
	wanted = slices.DeleteFunc(append(wanted, p.cameraPackages(system)...), func(name string) bool { return system.Versions[name] != "" })
	status, err := root.ReadFile(rootfs.StatusFile)
	if err != nil {
		return nil, err
	}
	j.Log.Info("fetching the packages that the image lacks", "system", system.String())
	if p.Apt, err = apt.Open(ctx, root, system.Platform); err != nil {
		return nil, err
	}
	if err := p.fetch(ctx, status, wanted); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *plan) fetch(ctx context.Context, status []byte, wanted []string) (err error) {
	if p.packages, err = p.Fetch(ctx, status, append(wanted, p.deb.file)...); err != nil {
		return err
	}
	p.packages = append(p.packages, p.deb.file)
	packed, installed, err := roomFor(ctx, p.packages)
	p.written = packed + p.files.size()
	// Installed-Size leaves out that each file takes whole blocks.
	p.needed = p.written + p.files.size() + installed + installed/5 + workingRoom
	return err
}

func (p *plan) apply(root *rootfs.Root) error {
	p.Log.Info("adding", "packages", len(p.packages), "files", len(p.files))
	var private, public []firstboot.File
	for _, to := range slices.Sorted(maps.Keys(p.files)) {
		if file := p.files[to]; file.private {
			private = append(private, firstboot.File{From: file.from, To: to})
		} else {
			public = append(public, firstboot.File{From: file.from, To: to})
		}
	}
	if err := firstboot.Prepare(root, p.scratch, p.packages, private); err != nil {
		return err
	}
	// These are there from the start of the first boot, as a Wi-Fi profile must be.
	for _, file := range public {
		if err := root.Put(file.To, file.From, p.files[file.To].info.Mode().Perm()&^0o022); err != nil {
			return err
		}
	}
	if err := p.passWizard(root); err != nil {
		return err
	}
	return p.forgetMachineID(root)
}

// passWizard removes the link by which JetPack boots into its wizard, which keeps all other services from starting.
func (p *plan) passWizard(root *rootfs.Root) error {
	switch target := path.Base(root.Target(defaultTarget)); {
	case target != "nv-oem-config.target" && target != "nv-oobe.target":
	case p.SkipWizard:
		return root.Remove(defaultTarget)
	default:
		p.Log.Warn("the device will wait in NVIDIA's setup wizard, and edged starts after it; for a device with no screen and no login, use --skip-wizard")
	}
	return nil
}

// forgetMachineID has each card make its own. An empty file, unlike a missing one, does not reset which units are enabled.
func (p *plan) forgetMachineID(root *rootfs.Root) error {
	const ofSystemd, ofDBus = "/etc/machine-id", "/var/lib/dbus/machine-id"
	if id, _ := root.ReadFile(ofSystemd); len(strings.TrimSpace(string(id))) == 32 {
		empty, err := p.scratchFile("machine-id", nil)
		if err != nil {
			return err
		}
		if err := root.Put(ofSystemd, empty, 0o444); err != nil {
			return err
		}
	}
	// systemd would take this one's instead.
	if root.Target(ofDBus) == "" && root.Kind(ofDBus) == rootfs.File {
		return root.Link(ofDBus, ofSystemd)
	}
	return nil
}
