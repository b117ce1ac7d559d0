package clientconfig

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
)

// A Mechanism teaches a [Loader] one value of sasl.mechanism.
type Mechanism struct {
	// Name is the value of sasl.mechanism, in upper case.
	Name string
	// Modules are the full class names of the login modules that the JAAS entry may name.
	Modules []string
	// New builds the mechanism. It reads local files only, and its errors must hold no secret.
	New func(*Login) (sasl.Mechanism, error)
}

// A Login is what the properties say about signing in. Every sasl.* key and every JAAS option must be read or
// ignored through it; one that is left over makes the load fail.
type Login struct {
	properties *settings
	options    *settings
	dial       dialFunc
}

// Property returns the value of a key of the properties, or "".
func (l *Login) Property(key string) string { return l.properties.get(key).value }

// Option returns the value of an option of the JAAS entry, or "".
func (l *Login) Option(name string) string { return l.options.get(name).value }

// Flag returns the value of an option of the JAAS entry that is true or false.
func (l *Login) Flag(name string, otherwise bool) bool { return l.options.flag(name, otherwise) }

// AllowClass accepts a key that names a Java class, as long as it names one of these.
func (l *Login) AllowClass(key string, classes ...string) { l.properties.oneOf(key, classes...) }

// IgnoreOptions accepts the options of the JAAS entry that have these prefixes, and gives them no effect.
func (l *Login) IgnoreOptions(prefixes ...string) { l.options.ignore(prefixes...) }

// ReadFile reads a file that the login names, up to the limit for all files.
func (l *Login) ReadFile(path string) ([]byte, error) { return readFile(path) }

// SystemProperty returns the value that KAFKA_OPTS gives a property of the JVM, as -DNAME=VALUE, or "".
func (l *Login) SystemProperty(name string) string { return systemProperty(name) }

// jvmArgument ends at a blank, except between the double quotes that Apache's scripts for Windows honour.
var jvmArgument = regexp.MustCompile(`(?:"[^"]*"|\S)+`)

func systemProperty(name string) string {
	for _, argument := range slices.Backward(jvmArgument.FindAllString(os.Getenv("KAFKA_OPTS"), -1)) {
		if value, ok := strings.CutPrefix(strings.ReplaceAll(argument, `"`, ""), "-D"+name+"="); ok {
			return value
		}
	}
	return ""
}

// jaasOptions returns the options of the JAAS entry, which must name a login module of the mechanism. As in
// Java, sasl.jaas.config comes before the file that KAFKA_OPTS names.
func (p *settings) jaasOptions(mechanism Mechanism) *settings {
	modules := mechanism.Modules
	if config := p.get("sasl.jaas.config"); config.isSet() {
		entry, err := parseJAAS(config.value)
		p.check(config, err)
		if !entry.isOneOf(modules) {
			p.failf(config, "for %s, the only login module supported is %s; sasl.mechanism chooses another",
				mechanism.Name, modules[0])
		}
		return newSettings(p.file, config.line, entry.options)
	}

	// A file with librdkafka's keys for signing in is complete, whatever is left in the environment.
	librdkafka := []string{
		"sasl.username", "sasl.password", "sasl.kerberos.keytab", "sasl.kerberos.principal", "sasl.oauthbearer.method",
	}
	isComplete := slices.ContainsFunc(p.entries, func(e *setting) bool { return slices.Contains(librdkafka, e.key) })
	// A second "=" tells the JVM to read no other JAAS file.
	path := strings.TrimPrefix(systemProperty("java.security.auth.login.config"), "=")
	path = strings.TrimPrefix(path, "file:")
	if isComplete || path == "" {
		return &settings{file: p.file}
	}
	options, err := jaasOptionsInFile(path, modules)
	p.check(setting{key: "the JAAS file in KAFKA_OPTS"}, err)
	return newSettings(path, 0, options)
}

// isOneOf allows a prefix before a module's name, as shaded jars have.
func (e jaasEntry) isOneOf(modules []string) bool {
	return slices.ContainsFunc(modules, func(module string) bool { return strings.HasSuffix(e.module, module) })
}

func jaasOptionsInFile(path string, modules []string) (map[string]string, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	entries, err := parseJAASFile(decodeText(data))
	if err != nil {
		return nil, fmt.Errorf("%s: the section %s: %w", path, jaasClientSection, err)
	}
	// The first module is the mechanism's own, and so wins over one that merely has the same options.
	for _, module := range modules {
		for _, entry := range entries {
			if entry.isOneOf([]string{module}) {
				return expandSystemProperties(path, entry.options)
			}
		}
	}
	return nil, fmt.Errorf("%s: the section %s has no %s", path, jaasClientSection, modules[0])
}

var systemVariable = regexp.MustCompile(`\$\{[^}]*\}`)

// expandSystemProperties replaces ${NAME} in the options of a JAAS file, as the JVM does.
func expandSystemProperties(path string, options map[string]string) (map[string]string, error) {
	userDir, _ := os.UserHomeDir() // Without one, an option that needs it is refused below.
	builtIn := map[string]string{"/": string(os.PathSeparator), "user.home": userDir, "user.name": os.Getenv("USER")}
	var err error
	for option, value := range options {
		options[option] = systemVariable.ReplaceAllStringFunc(value, func(variable string) string {
			name := variable[2 : len(variable)-1]
			if given := systemProperty(name); given != "" {
				return given
			}
			if builtIn[name] == "" {
				err = fmt.Errorf("%s: %s has a ${…} to which no -D in KAFKA_OPTS gives a value", path, option)
			}
			return builtIn[name]
		})
	}
	return options, err
}
