// Package config reads and checks edged's settings.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/kelseyhightower/envconfig"

	"edged/camera"
	"edged/infer"
	"edged/internal/access"
	"edged/internal/text"
	"edged/publish"
)

const (
	prefix       = "EDGED"
	maxFileBytes = 1 << 20
)

// Settings has a field for each variable. envconfig names them: TopicPrefix is EDGED_TOPIC_PREFIX.
type Settings struct {
	Source  camera.Source `default:"/dev/video0"`
	Cameras []Camera      `ignored:"true"`
	FPS     Rate          `default:"5"`

	Model           string
	ModelLabels     string            `split_words:"true"`
	ModelInputRange infer.InputRange  `split_words:"true"`
	Accelerator     infer.Accelerator `default:"auto"`
	Threads         Threads

	SkipUnchanged Switch   `default:"true" split_words:"true"`
	Threshold     Fraction `default:"0.5"`
	Hold          Duration `default:"1s"`
	HoldUnknown   Duration `default:"5s"   split_words:"true"`

	Broker             publish.Broker
	BrokerUsername     string `split_words:"true"`
	BrokerPassword     string `split_words:"true"`
	BrokerPasswordFile string `split_words:"true"`
	BrokerCA           string `split_words:"true"`
	BrokerCert         string `split_words:"true"`
	BrokerKey          string `split_words:"true"`

	MQTTListen         Address      `default:"127.0.0.1:1883" split_words:"true"`
	HTTPListen         AddressOrOff `default:"127.0.0.1:8420" split_words:"true"`
	HTTPHosts          Hosts        `split_words:"true"`
	ListenPassword     string       `split_words:"true"`
	ListenPasswordFile string       `split_words:"true"`
	ListenCert         string       `split_words:"true"`
	ListenKey          string       `split_words:"true"`

	Device        Name
	TopicPrefix   TopicPrefix `default:"edged" split_words:"true"`
	HomeAssistant Switch      `default:"true"  split_words:"true"`
	Snapshots     Switch      `default:"false"`
	StateDir      string      `split_words:"true"`
	OutboxSize    Size        `default:"64MiB" split_words:"true"`
}

// Names lists the variables, with those of one camera.
func Names(camera string) []string {
	return slices.Concat(variables(prefix, &Settings{}), variables(cameraPrefix+camera, &Camera{}))
}

func variables[T Settings | Camera](prefix string, of *T) []string {
	var names strings.Builder
	_ = envconfig.Usagef(prefix, of, &names, "{{range .}}{{usage_key .}} {{end}}") // The arguments are fixed.
	return strings.Fields(names.String())
}

// Load reads the settings from those of the files that are set, and from the environment. A later file wins, also with
// an empty value, which brings the default back. The environment wins over all, but there an empty value counts as
// none. Afterwards the environment has no EDGED_ variable, so no child inherits a secret.
func Load(envFiles ...string) (Settings, error) {
	values := map[string]string{}
	for _, envFile := range envFiles {
		if envFile == "" {
			continue
		}
		inFile, err := readEnvFile(envFile)
		if err != nil {
			return Settings{}, err
		}
		maps.Copy(values, inFile)
	}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, prefix+"_") {
			if err := checkName(name); err != nil {
				return Settings{}, err
			}
			values[name] = cmp.Or(value, values[name])
		}
	}
	s, err := decode(values)
	if err != nil {
		return Settings{}, err
	}
	return s, s.complete()
}

// decode goes through the environment, which is all that envconfig can read.
func decode(values map[string]string) (s Settings, err error) {
	for name, value := range values {
		defer os.Unsetenv(name)
		if value == "" {
			err = os.Unsetenv(name)
		} else {
			err = os.Setenv(name, value)
		}
		if err != nil {
			return s, fmt.Errorf("%s holds a NUL character: save the file as UTF-8", name)
		}
	}
	if err := process(prefix, &s); err != nil {
		return s, err
	}
	return s, s.readCameras(values)
}

func process[T Settings | Camera](prefix string, into *T) error {
	err := envconfig.Process(prefix, into)
	if invalid, ok := errors.AsType[*envconfig.ParseError](err); ok {
		return fmt.Errorf("%s: %w", invalid.KeyName, invalid.Err) // envconfig's own text would repeat a password.
	}
	return err
}

func checkName(name string) error {
	typed := prefix + "_" + strings.TrimPrefix(strings.ToUpper(name), prefix+"_")
	names := Names(cmp.Or(cameraIn(typed), "MAIN"))
	if slices.Contains(names, name) {
		return nil
	}
	return fmt.Errorf("%s is not a setting: did you mean %s?", name, text.Nearest(typed, names))
}

// complete reads the password files, puts logins where they belong, and checks what no single value can show.
func (s *Settings) complete() error {
	if err := cmp.Or(
		readPassword("EDGED_BROKER_PASSWORD", &s.BrokerPassword, s.BrokerPasswordFile),
		readPassword("EDGED_LISTEN_PASSWORD", &s.ListenPassword, s.ListenPasswordFile),
	); err != nil {
		return err
	}
	s.Threads = cmp.Or(s.Threads, Threads(runtime.GOMAXPROCS(0)))
	s.Broker.Username, s.Broker.Password = cmp.Or(s.BrokerUsername, s.Broker.Username), cmp.Or(s.BrokerPassword, s.Broker.Password)
	s.Broker.Certificates = publish.Certificates{CA: s.BrokerCA, Cert: s.BrokerCert, Key: s.BrokerKey}
	switch {
	case !s.Broker.IsSet() && s.Broker.Username+s.Broker.Password != "":
		return errors.New("a login for the broker is set, but not its address: set EDGED_BROKER")
	case s.Broker.Password != "" && s.Broker.Username == "":
		return errors.New("MQTT sends a password only with a user name: set EDGED_BROKER_USERNAME")
	case s.Broker.Certificates != publish.Certificates{} && !s.Broker.IsEncrypted():
		return errors.New("certificates for the broker are set, but the connection would be in plain text: begin EDGED_BROKER with mqtts:// or wss://")
	case !s.Broker.IsSet() && !s.MQTTListen.isLoopback() && s.ListenPassword == "":
		return fmt.Errorf("EDGED_MQTT_LISTEN=%s would open the broker to the network: set EDGED_LISTEN_PASSWORD too", s.MQTTListen)
	case s.HTTPListen != "" && !Address(s.HTTPListen).isLoopback() && s.ListenPassword == "":
		return fmt.Errorf("EDGED_HTTP_LISTEN=%s would open the page to the network: set EDGED_LISTEN_PASSWORD too", s.HTTPListen)
	}
	if s.ListenCert+s.ListenKey != "" {
		if _, err := s.Access().Certificate(); err != nil {
			return err
		}
	}
	_, err := s.Broker.Certificates.Load()
	return err
}

func readPassword(name string, password *string, file string) error {
	if file == "" {
		return nil
	}
	if *password != "" {
		return fmt.Errorf("both %s and %s_FILE are set: remove one", name, name)
	}
	content, err := text.ReadFile(file, maxFileBytes)
	if *password = strings.TrimRight(content, "\n"); err == nil && *password == "" {
		err = fmt.Errorf("%s is empty", file)
	}
	if err != nil {
		return fmt.Errorf("%s_FILE must name a file that holds the password: %w", name, err)
	}
	return nil
}

// BrokerInUse returns the broker that is set, or else the embedded one.
func (s Settings) BrokerInUse() publish.Broker {
	if s.Broker.IsSet() {
		return s.Broker
	}
	return publish.Embedded(string(s.MQTTListen), s.Access())
}

// Access returns the listeners' rules.
func (s Settings) Access() access.Rules {
	return access.Rules{Password: s.ListenPassword, Cert: s.ListenCert, Key: s.ListenKey}
}

// ModelFor returns the file and hints for a zone that has the given model, which is empty if it names none.
func (s Settings) ModelFor(own string) (path string, hints infer.Hints) {
	if own != "" {
		return own, infer.Hints{}
	}
	return s.Model, infer.Hints{Labels: s.ModelLabels, Range: s.ModelInputRange}
}
