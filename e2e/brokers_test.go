package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

// certificate is for 127.0.0.1.
type certificate struct {
	template      *x509.Certificate
	key           *ecdsa.PrivateKey
	file, keyFile string
}

// issue makes an authority if there is no issuer. The certificate is good for a day, from the given time.
func issue(t *testing.T, issuer *certificate, from time.Time) *certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	c := &certificate{key: key, template: &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: from, NotAfter: from.Add(24 * time.Hour),
		IsCA: issuer == nil, BasicConstraintsValid: true, IPAddresses: []net.IP{{127, 0, 0, 1}},
	}}
	if issuer == nil {
		issuer = c
	}
	signed, err := x509.CreateCertificate(rand.Reader, c.template, issuer.template, key.Public(), issuer.key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	c.file = testkit.Write(t, "cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
	c.keyFile = testkit.Write(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	return c
}

func TestTLSWithAPrivateAuthorityAndWebSockets(t *testing.T) {
	t.Parallel()
	now := time.Now().Add(-time.Hour)
	authority := issue(t, nil, now)
	server, client, future := issue(t, authority, now), issue(t, authority, now), issue(t, authority, now.Add(48*time.Hour))
	settings := "allow_anonymous true\n"
	listener := func(protocol string, c *certificate) string {
		address := testkit.FreeAddress(t)
		settings += fmt.Sprintf("listener %s 127.0.0.1\nsocket_domain ipv4\nprotocol %s\n", testkit.Port(address), protocol)
		if c != nil {
			settings += fmt.Sprintf("cafile %s\ncertfile %s\nkeyfile %s\nrequire_certificate true\n", authority.file, c.file, c.keyFile)
		}
		return address
	}
	mqtts, ws, wss, early := listener("mqtt", server), listener("websockets", nil), listener("websockets", server), listener("mqtt", future)
	d := newDevice(t, "EDGED_HTTP_LISTEN=off")
	testkit.MosquittoWith(t, d.broker, settings)
	subscriber := d.subscribe()
	ca, identity := "EDGED_BROKER_CA="+authority.file, []string{"EDGED_BROKER_CERT=" + client.file, "EDGED_BROKER_KEY=" + client.keyFile}
	d.run(append(identity, ca, "EDGED_DEVICE=mqtts", "EDGED_BROKER=mqtts://"+mqtts)...)
	d.run(append(identity, ca, "EDGED_DEVICE=wss", "EDGED_BROKER=wss://"+wss+"/mqtt")...)
	d.run("EDGED_DEVICE=ws", "EDGED_BROKER=ws://"+ws+"/mqtt?token=s3cret")
	for _, name := range []string{"mqtts", "ws", "wss"} {
		subscriber.Await("edged/"+name+"/main/all/label", "red")
	}
	assert.NotContains(t, d.Stderr.String()+subscriber.Stdout.String(), "s3cret")

	for want, env := range map[string][]string{
		"set EDGED_BROKER_CA":           {"EDGED_BROKER=mqtts://" + mqtts},
		"EDGED_BROKER_CERT":             {"EDGED_BROKER=mqtts://" + mqtts, ca},
		"this device's clock is behind": {"EDGED_BROKER=mqtts://" + early, ca},
		"certificate lists":             {"EDGED_BROKER=mqtts://localhost:" + testkit.Port(mqtts), ca},
	} {
		testkit.Await(t, &start(t, "listen", env...).Stderr, want)
	}
}

func TestTheListenersWithTLS(t *testing.T) {
	t.Parallel()
	authority := issue(t, nil, time.Now().Add(-time.Hour))
	own := issue(t, authority, time.Now().Add(-time.Hour))
	d := newDevice(t, "EDGED_BROKER=", "EDGED_LISTEN_CERT="+own.file, "EDGED_LISTEN_KEY="+own.keyFile, "EDGED_LISTEN_PASSWORD="+password)
	d.env = append(d.env, "EDGED_MQTT_LISTEN="+d.broker)
	d.run()
	testkit.Subscribe(t, d.broker, "#", "--cafile", authority.file, "-u", "edged", "-P", password).Await(zone+"label", "red")
	assert.Zero(t, d.edged("status").Wait())
	assert.Zero(t, d.edged("check").Wait())

	d.env = append(d.env, "EDGED_LISTEN_CERT="+authority.file, "EDGED_LISTEN_KEY="+authority.keyFile)
	assertFails(t, d.edged("status"), 1, "not the one in EDGED_LISTEN_CERT")
}

func TestABrokerThatThrowsMessagesAwayIsNoticed(t *testing.T) {
	t.Parallel()
	d := newDevice(t)
	testkit.MosquittoWith(t, d.broker, "allow_anonymous true\nacl_file "+testkit.Write(t, "acl", []byte("topic read #\n")))
	check := d.edged("check")
	d.run().awaitProblem("allow this user to read and write edged/test/#")
	assert.Equal(t, 1, check.Wait())
	assert.Contains(t, check.Stdout.String(), "FAULT broker: the broker took a test message")
}

func TestTwoDevicesOfOneNameAreDiagnosed(t *testing.T) {
	t.Parallel()
	first := newDevice(t)
	first.withBroker()
	first.run()
	newDevice(t).run("EDGED_BROKER=" + first.broker)
	first.awaitProblem("two devices are named test")
	assert.LessOrEqual(t, strings.Count(first.Stderr.String(), "level=ERROR"), 2, "flapping is not logged each time")
}

func TestALocalNameIsLookedUpByTheCLibrary(t *testing.T) {
	t.Parallel()
	getent := testkit.Write(t, "getent", []byte("#!/bin/sh\n[ \"$3\" = broker.local ] && echo '127.0.0.1 STREAM broker.local'\n"))
	require.NoError(t, os.Chmod(getent, 0o700))
	d := newDevice(t, "PATH="+filepath.Dir(getent))
	subscriber := d.withBroker()
	d.run("EDGED_BROKER=broker.local:" + testkit.Port(d.broker))
	subscriber.Await(zone+"label", "red")
}
