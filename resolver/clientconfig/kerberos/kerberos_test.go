package kerberos

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/clientconfig"
)

// A login that succeeds needs a real KDC and a real broker, and is among the conformance tests.

// enterRealm changes to a directory with krb5.conf, a keytab for ops, and a cache whose ticket has expired.
// The realm's KDC accepts connections and never answers.
func enterRealm(t *testing.T) (kdc net.Listener) {
	kdc, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { kdc.Close() })
	keys := keytab.New()
	err = keys.AddEntry("ops", "KROUTE.TEST", "x", time.Unix(1, 0), 1, etypeID.AES256_CTS_HMAC_SHA1_96)
	if err != nil {
		t.Fatal(err)
	}
	keys.Entries[0].Key.KeyValue = []byte(strings.Repeat("hunter2.", 4))
	saved, err := keys.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	t.Chdir(dir)
	for name, content := range map[string]string{
		"krb5.conf": "[libdefaults]\ndefault_realm = KROUTE.TEST\ndns_lookup_kdc = false\ndns_lookup_realm = false\n" +
			"dns_canonicalize_hostname = fallback\nudp_preference_limit = 1\n" +
			"[realms]\nKROUTE.TEST = {\nkdc = " + kdc.Addr().String() + "\n}\n",
		"ops.keytab": string(saved),
		"cut.keytab": string(saved[:len(saved)-12]),
		"expired":    string(expiredCache()),
		"cut":        string(expiredCache()[:40]),
		"primary":    "expired\n",
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("KAFKA_OPTS", "")
	t.Setenv("KRB5_CONFIG", filepath.Join(dir, "krb5.conf"))
	t.Setenv("KRB5CCNAME", "FILE:absent")
	return kdc
}

// expiredCache is a ticket cache in MIT's format 3, with one ticket for ops that ended in 1970.
func expiredCache() []byte {
	data := []byte{5, 3}
	principal := func(parts ...string) {
		data = binary.BigEndian.AppendUint32(data, 1)
		data = binary.BigEndian.AppendUint32(data, uint32(len(parts)))
		for _, part := range append([]string{"KROUTE.TEST"}, parts...) {
			data = append(binary.BigEndian.AppendUint32(data, uint32(len(part))), part...)
		}
	}
	principal("ops")
	principal("ops")
	principal("krbtgt", "KROUTE.TEST")
	const emptyFields = 8 + 16 + 1 + 4 + 16 // The key, the times, a flag, the ticket's flags and four empty lists.
	return append(data, make([]byte, emptyFields)...)
}

func load(options string) (resolver.Config, error) {
	return clientconfig.Loader{Mechanisms: []clientconfig.Mechanism{Mechanism()}}.FromMap(map[string]string{
		"security.protocol": "SASL_PLAINTEXT",
		"sasl.jaas.config":  "com.sun.security.auth.module.Krb5LoginModule required " + options + ";",
	})
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	enterRealm(t)
	for _, c := range []struct{ options, want string }{
		{"useTicketCache=true", "no Kerberos ticket in the cache FILE:absent: it does not exist; run kinit"},
		{"useTicketCache=true ticketCache=expired", "expired at 1970-01-01T00:00:00Z; run kinit"},
		{`useTicketCache=true ticketCache="DIR:."`, "expired at 1970"},
		{"useTicketCache=true ticketCache=expired principal=root", "belongs to ops@KROUTE.TEST, not to root"},
		{"useTicketCache=true ticketCache=cut", "it is damaged"},
		{"useTicketCache=true ticketCache=ops.keytab", "is no ticket cache"},
		{`useTicketCache=true ticketCache="KEYRING:persistent:1"`, "only a file can be read"},
		{"useKeyTab=true keyTab=ops.keytab", "needs a principal"},
		{"useKeyTab=true keyTab=absent.keytab principal=ops", "the keytab: open absent.keytab"},
		{"useKeyTab=true keyTab=cut.keytab principal=ops", "the keytab cut.keytab is damaged"},
		{"useKeyTab=true keyTab=ops.keytab principal=root", "holds no key for root@KROUTE.TEST"},
		{"useTicketCache=true useKeyTab=true keyTab=absent.keytab principal=ops", "KRB5CCNAME; and the keytab"},
		{"useKeyTab=true keyTab=ops.keytab principal=ops password=hunter2", "password: is not supported"},
	} {
		_, err := load(c.options)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %s", c.options, err, c.want)
		}
	}
	t.Setenv("KAFKA_OPTS", "-Djava.security.krb5.conf=absent.conf")
	if _, err := load("useTicketCache=true"); err == nil || !strings.Contains(err.Error(), "open absent.conf") {
		t.Errorf("a missing krb5.conf gives %v", err)
	}
}

func TestASilentKDCDoesNotOutlastTheCall(t *testing.T) {
	kdc := enterRealm(t)
	cfg, err := load("useTicketCache=true useKeyTab=true storeKey=true keyTab=ops.keytab principal=ops")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		if conn, err := kdc.Accept(); err == nil {
			cancel()
			<-t.Context().Done()
			conn.Close()
		}
	}()
	if _, _, err := cfg.SASL.Authenticate(ctx, "localhost:9092"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
