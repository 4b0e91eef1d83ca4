package main

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"edged/internal/flash/rootfs"
)

const infoDir = "/var/lib/dpkg/info"

var debianRevision = regexp.MustCompile(`-[^-]*$`)

// dependencies names the package of each library that the staged files link, at no less than the release that they
// were linked with. dpkg-shlibdeps would need a shlibs file from each, which vendors' packages need not have.
func dependencies(stage, sysroot string, system rootfs.System) (depends []string, err error) {
	owners, err := libraryOwners(sysroot, machines[system.Architecture])
	if err != nil {
		return nil, err
	}
	programs, _ := filepath.Glob(stage + "/usr/bin/*") // The patterns are fixed.
	runtime, _ := filepath.Glob(stage + "/usr/lib/edged/*.so")
	for _, path := range append(programs, runtime...) {
		file, err := elf.Open(path)
		if err != nil {
			return nil, err
		}
		libraries, err := file.ImportedLibraries()
		if file.Close(); err != nil {
			return nil, err
		}
		for _, library := range libraries {
			version := system.Versions[owners[library]]
			if version == "" {
				return nil, fmt.Errorf("%s links %s, which is from no package: build with the distribution's own", filepath.Base(path), library)
			}
			depends = append(depends, fmt.Sprintf("%s (>= %s)", owners[library], debianRevision.ReplaceAllString(version, "")))
		}
	}
	slices.Sort(depends)
	return slices.Compact(depends), nil
}

// libraryOwners has the package of each file in the loader's folders, by the file's name.
func libraryOwners(sysroot, machine string) (map[string]string, error) {
	library := regexp.MustCompile(`(?m)^(?:/usr)?/lib(?:/` + machine + `-linux-gnu)?/([^/\n]+\.so[^/\n]*)$`)
	lists, err := filepath.Glob(filepath.Join(sysroot, infoDir, "*.list"))
	owners := map[string]string{}
	for _, list := range lists {
		content, err := os.ReadFile(list)
		if err != nil {
			return nil, err
		}
		name, _, _ := strings.Cut(strings.TrimSuffix(filepath.Base(list), ".list"), ":")
		for _, match := range library.FindAllSubmatch(content, -1) {
			owners[string(match[1])] = name
		}
	}
	return owners, err
}
