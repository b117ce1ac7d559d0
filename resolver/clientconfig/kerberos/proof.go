package kerberos

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/kroute/kroute/resolver/clientconfig"
)

// proof says where the user's tickets or keys are.
type proof struct {
	// principal is NAME or NAME@REALM. It may be empty for a ticket cache, which names its own.
	principal string
	// cache and keytab are names as MIT Kerberos spells them, or empty if they are not to be used.
	cache, keytab string

	configPath string
	config     *config.Config
	readFile   func(path string) ([]byte, error)
}

// readProof also reads the files once, so that what is missing is named before any connection is made.
func readProof(login *clientconfig.Login) (proof, error) {
	p := proof{
		principal: cmp.Or(login.Option("principal"), login.Property("sasl.kerberos.principal")),
		configPath: cmp.Or(login.SystemProperty("java.security.krb5.conf"), os.Getenv("KRB5_CONFIG"),
			"/etc/krb5.conf"),
		readFile: login.ReadFile,
	}
	cache := cmp.Or(login.Option("ticketCache"), os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid()))
	javaKeytab := cmp.Or(login.Option("keyTab"), os.Getenv("KRB5_KTNAME"), "/etc/krb5.keytab")
	p.keytab = login.Property("sasl.kerberos.keytab")
	if login.Flag("useKeyTab", false) {
		p.keytab = javaKeytab
	}
	if login.Flag("useTicketCache", p.keytab == "" && login.Option("keyTab") == "") {
		p.cache = cache
	}
	if p.cache == "" && p.keytab == "" {
		return p, errors.New("needs useTicketCache=true or useKeyTab=true; a password is never asked for")
	}

	var err error
	if p.config, err = p.readConfig(); err != nil {
		return p, fmt.Errorf("the Kerberos configuration (KRB5_CONFIG names another): %w", err)
	}
	_, err = p.newClient()
	return p, err
}

// unusedSetting matches a setting that the library never uses, and of which it refuses the value "fallback".
var unusedSetting = regexp.MustCompile(`(?m)^\s*dns_canonicalize_hostname\s*=.*$`)

// dnsSetting matches the settings that say whether a KDC may be found through DNS.
var dnsSetting = regexp.MustCompile(`(?m)^\s*(dns_lookup_kdc|dns_fallback)\s*=`)

func (p proof) readConfig() (*config.Config, error) {
	data, err := p.readFile(p.configPath)
	if err != nil {
		return nil, err
	}
	var realms *config.Config
	err = survive(func() (err error) {
		realms, err = config.NewFromString(unusedSetting.ReplaceAllString(string(data), ""))
		return err
	})
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, fmt.Errorf("%s: %w", p.configPath, err)
	}
	// Unlike the library, MIT Kerberos and Java ask DNS by default for a realm with no KDC listed.
	if !dnsSetting.Match(data) {
		realms.LibDefaults.DNSLookupKDC = true
	}
	return realms, nil
}

// newClient reads the cache or the keytab, and sends nothing.
func (p proof) newClient() (*client.Client, error) {
	if p.cache == "" {
		return p.clientFromKeytab()
	}
	user, cacheErr := p.clientFromCache()
	if cacheErr == nil {
		return user, nil
	}
	cacheErr = fmt.Errorf("no Kerberos ticket in the cache %s: %w", p.cache, cacheErr)
	if p.keytab == "" {
		return nil, cacheErr
	}
	user, err := p.clientFromKeytab()
	if err != nil {
		return nil, fmt.Errorf("%w; and %w", cacheErr, err)
	}
	return user, nil
}

func (p proof) clientFromCache() (*client.Client, error) {
	path, err := p.cachePath()
	if err != nil {
		return nil, err
	}
	data, err := p.readFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errors.New("it does not exist; run kinit, or name another in KRB5CCNAME")
	}
	if err != nil {
		return nil, err
	}
	var cache credentials.CCache
	// A keytab begins like a cache of version 2. With no spare capacity, the library cannot read past the end.
	isKeytab := bytes.HasPrefix(data, []byte{5, 2})
	if isKeytab || survive(func() error { return cache.Unmarshal(slices.Clip(data)) }) != nil {
		return nil, errors.New("it is damaged, or is no ticket cache; run kinit")
	}

	realm := cache.GetClientRealm()
	owner := cache.GetClientPrincipalName().PrincipalNameString()
	if p.principal != "" && p.principal != owner && p.principal != owner+"@"+realm {
		return nil, fmt.Errorf("it belongs to %s@%s, not to %s", owner, realm, p.principal)
	}
	ticket, ok := cache.GetEntry(types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+realm))
	if !ok {
		return nil, errors.New("it holds no ticket-granting ticket; run kinit")
	}
	if ticket.EndTime.Before(time.Now()) {
		return nil, fmt.Errorf("its ticket expired at %s; run kinit", ticket.EndTime.UTC().Format(time.RFC3339))
	}
	return client.NewFromCCache(&cache, p.config, client.DisablePAFXFAST(true))
}

// cachePath returns the file behind the name of a cache, which is PATH or TYPE:REST.
func (p proof) cachePath() (string, error) {
	kind, rest, typed := strings.Cut(p.cache, ":")
	switch {
	case !typed || filepath.IsAbs(p.cache):
		return p.cache, nil
	case kind == "FILE":
		return rest, nil
	case kind == "DIR" && strings.HasPrefix(rest, ":"):
		return rest[1:], nil
	case kind == "DIR":
		primary, err := p.readFile(filepath.Join(rest, "primary"))
		return filepath.Join(rest, strings.TrimSpace(string(primary))), err
	}
	return "", errors.New("only a file can be read; set KRB5CCNAME=FILE:PATH and run kinit")
}

func (p proof) clientFromKeytab() (*client.Client, error) {
	if p.principal == "" {
		return nil, fmt.Errorf("the keytab %s needs a principal, in the JAAS entry or as sasl.kerberos.principal",
			p.keytab)
	}
	data, err := p.readFile(strings.TrimPrefix(p.keytab, "FILE:"))
	if err != nil {
		return nil, fmt.Errorf("the keytab: %w", err)
	}
	// The library's errors quote the file's bytes, which are keys.
	keys := keytab.New()
	if survive(func() error { return keys.Unmarshal(data) }) != nil {
		return nil, fmt.Errorf("the keytab %s is damaged, or is no keytab", p.keytab)
	}

	name, realm, _ := strings.Cut(p.principal, "@")
	realm = cmp.Or(realm, p.config.LibDefaults.DefaultRealm)
	for _, entry := range keys.Entries {
		if entry.Principal.Realm == realm && strings.Join(entry.Principal.Components, "/") == name {
			// Active Directory does not answer the library's offer of FAST.
			return client.NewWithKeytab(name, realm, keys, p.config, client.DisablePAFXFAST(true)), nil
		}
	}
	return nil, fmt.Errorf("the keytab %s holds no key for %s@%s; klist -k lists its principals", p.keytab, name, realm)
}

// survive runs one of the library's parsers, which panic on a file that is cut short.
func survive(parse func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it is malformed")
		}
	}()
	return parse()
}
