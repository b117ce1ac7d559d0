package access

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/urfave/cli/v2"

	"github.com/kroute/kroute/cli/internal/app"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/change"
)

// clusterName is what every cluster is called as a resource.
const clusterName = "kafka-cluster"

// ruleOptions describe a set of rules with the flags of kafka-acls.
type ruleOptions struct {
	set         change.RuleSet
	cluster     bool
	pattern     string
	allow, deny change.Grant
}

func (o *ruleOptions) resourceFlags(defaultPattern string) []cli.Flag {
	resource := func(kind kmsg.ACLResourceType, name, usage string) cli.Flag {
		return app.Each(name, usage, func(value string) error {
			o.set.Resources = append(o.set.Resources, change.RuleResource{Type: kind, Name: value})
			return nil
		})
	}
	o.pattern = defaultPattern
	return []cli.Flag{
		resource(kmsg.ACLResourceTypeTopic, "topic", "a `TOPIC`, or * for all"),
		resource(kmsg.ACLResourceTypeGroup, "group", "a `GROUP`, or * for all"),
		resource(kmsg.ACLResourceTypeTransactionalId, "transactional-id", "a transactional `ID`, or * for all"),
		resource(kmsg.ACLResourceTypeDelegationToken, "delegation-token", "a delegation token's `ID`"),
		resource(kmsg.ACLResourceTypeUser, "user-principal", "a user, as the resource: a `PRINCIPAL`"),
		app.Bool(&o.cluster, "cluster", "the cluster itself"),
		app.String(&o.pattern, "resource-pattern-type",
			"the `TYPE` of the names: literal or prefixed; to find rules, also any or match"),
	}
}

func (o *ruleOptions) writeFlags() []cli.Flag {
	return slices.Concat(o.resourceFlags("literal"), []cli.Flag{
		app.List(&o.allow.Principals, "allow-principal", "a `PRINCIPAL` to allow, such as User:alice"),
		app.List(&o.deny.Principals, "deny-principal", "a `PRINCIPAL` to deny"),
		app.List(&o.allow.Hosts, "allow-host", "an `IP` address from which they are allowed"),
		app.List(&o.deny.Hosts, "deny-host", "an `IP` address from which they are denied"),
		app.Each("operation", "an `OPERATION`, such as read, write, describe or all", o.addOperation),
		app.Bool(&o.set.Producer, "producer", "the operations that producing needs"),
		app.Bool(&o.set.Consumer, "consumer", "the operations that consuming needs"),
	})
}

func (o *ruleOptions) addOperation(name string) error {
	operation, err := parseOperation(name)
	o.set.Operations = append(o.set.Operations, operation)
	return err
}

// parseOperation reads the value of --operation.
func parseOperation(name string) (kmsg.ACLOperation, error) {
	var operation admin.Operation
	if err := operation.UnmarshalText([]byte(name)); err != nil {
		return 0, app.Usagef("--operation %w", err)
	}
	return kmsg.ACLOperation(operation), nil
}

func (o *ruleOptions) parse(in app.Input) error {
	if o.cluster {
		cluster := change.RuleResource{Type: kmsg.ACLResourceTypeCluster, Name: clusterName}
		o.set.Resources = append(o.set.Resources, cluster)
	}
	// The default is about names. With no name, rules of every pattern are meant.
	if len(o.set.Resources) > 0 || in.Given("resource-pattern-type") {
		var err error
		if o.set.Pattern, err = kmsg.ParseACLResourcePatternType(o.pattern); err != nil {
			return app.Usagef("--resource-pattern-type is literal, prefixed, any or match")
		}
	}

	o.allow.Permission = kmsg.ACLPermissionTypeAllow
	o.deny.Permission = kmsg.ACLPermissionTypeDeny
	for _, grant := range []change.Grant{o.allow, o.deny} {
		if len(grant.Principals) > 0 {
			o.set.Grants = append(o.set.Grants, grant)
		} else if len(grant.Hosts) > 0 {
			return app.Usagef("--%[1]s-host needs --%[1]s-principal", strings.ToLower(grant.Permission.String()))
		}
	}
	return nil
}
