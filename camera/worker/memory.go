package worker

import (
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// dropLoaderTables unmaps the pages at the start of each library, which hold its symbols and relocations.
// OpenCV brings some 250 libraries, and loading them touches over 25 MB that is not read again.
// The pages are unchanged copies of their files, so any that is needed comes back by itself.
func dropLoaderTables() {
	self, err := procfs.Self()
	if err != nil {
		return
	}
	mappings, _ := self.ProcMaps()
	seen := map[string]bool{}
	for _, m := range mappings {
		if !seen[m.Pathname] && strings.Contains(m.Pathname, ".so") && m.Offset == 0 && !m.Perms.Write {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, unix.MADV_DONTNEED)
		}
		seen[m.Pathname] = true
	}
}
