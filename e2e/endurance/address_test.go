package endurance

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"

	"edged/internal/testkit"
)

var portsGiven sync.Map

// steadyAddress returns a free address for a server that is restarted. Its port is below those that the kernel
// hands out, one of which a connection could take while the server is away.
func steadyAddress(t *testing.T) (address string) {
	t.Helper()
	testkit.Until(t, "a free port", func() bool {
		address = fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(12000))
		if _, given := portsGiven.LoadOrStore(address, true); given {
			return false
		}
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		return err == nil && listener.Close() == nil
	})
	return address
}
