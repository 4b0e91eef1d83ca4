package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"path"
	"strings"
)

// DeviceName derives a name from the hardware, so that clones of a card differ and a reflash changes nothing.
// root is the file system from /. The name is a hash, which gives the serial number away to nobody.
func DeviceName(root fs.FS) (Name, error) {
	read := func(name string) string {
		content, _ := fs.ReadFile(root, name)
		return strings.Trim(string(content), " \n\x00")
	}
	candidates := []string{read("sys/firmware/devicetree/base/serial-number")}
	// Only real adapters have a device, and only type 0 is permanent. One on USB may come and go.
	adapters, _ := fs.Glob(root, "sys/class/net/*/device")
	for _, device := range adapters {
		adapter := path.Dir(device)
		if read(adapter+"/addr_assign_type") == "0" && !strings.HasPrefix(read(device+"/modalias"), "usb:") {
			candidates = append(candidates, read(adapter+"/address"))
		}
	}
	for _, identity := range append(candidates, read("etc/machine-id")) {
		if strings.Trim(identity, "0:") != "" {
			sum := sha256.Sum256([]byte("edged " + identity))
			return Name(hex.EncodeToString(sum[:5])), nil
		}
	}
	return "", errors.New("this device has no serial number, permanent MAC address or machine id: name it with EDGED_DEVICE")
}
