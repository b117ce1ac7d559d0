package app

import (
	"slices"
	"strings"
)

// A Habit is something that people type for Apache's scripts, with the way to say it to kroute.
type Habit struct {
	// Typed lists flags, or scripts without their kafka- and .sh.
	Typed []string
	// Commands, if set, are the only ones for which the advice holds.
	Commands []string
	// Advice has kroute's commands and flags in backquotes.
	Advice string
}

// Habits is the one table behind the errors and the docs. The first row that fits is used.
func Habits() []Habit {
	const configs, quotas = "describe-configs alter-configs", "describe-quotas alter-quotas"
	const entity = "--entity-type --entity-name --entity-default"
	rows := [][3]string{
		{"topics", "", "use `list-topics`, `describe-topics`, `create-topics`, `create-partitions` or `delete-topics`"},
		{"consumer-groups groups share-groups streams-groups", "",
			"use `list-groups`, `describe-groups`, `reset-offsets`, `delete-offsets` or `delete-groups`"},
		{"configs", "", "use `describe-configs`, `alter-configs`, `describe-quotas`, `alter-quotas` or `alter-users`"},
		{"acls", "", "use `list-acls`, `create-acls` or `delete-acls`"},
		{"leader-election", "", "use `elect-leaders`"},
		{"reassign-partitions", "", "use `plan-balance`, `reassign-partitions` or `list-reassignments`"},
		{"delete-records", "", "use `delete-records`"},
		{"get-offsets", "", "use `list-offsets`"},
		{"log-dirs", "", "use `describe-log-dirs`"},
		{"features", "", "use `describe-cluster --features` or `update-features`"},
		{"cluster metadata-quorum", "", "use `describe-cluster`, `unregister-broker`, `add-voter` or `remove-voter`"},
		{"transactions", "",
			"use `list-transactions`, `describe-transactions`, `find-hanging-transactions` or `abort-transaction`"},
		{"delegation-tokens", "", "use `list-tokens`, `create-token`, `renew-token` or `expire-token`"},
		{"console-consumer", "", "use `read-records`"},
		{"broker-api-versions", "", "use `doctor`"},

		{"--execute", "", "leave it out: a write is applied unless `--dry-run` is given"},
		{"--force", "delete-acls", "use `--yes`"},
		{"--export", "reset-offsets", "use `export-offsets`"},
		{"--all-groups", "lag list-groups describe-groups export-offsets", "name no group, and all are covered"},
		{"--all-groups", "delete-groups", "use `--pattern '.*'`"},
		{"--all-groups", "reset-offsets delete-offsets", "run it for each group that `list-groups` shows"},
		{"--offsets --verbose", "describe-groups", "leave it out: offsets are shown, and `-o json` has everything"},
		{"--add-config", "alter-configs alter-quotas", "use `--set KEY=VALUE` for each key"},
		{"--delete-config", "alter-configs alter-quotas", "use `--delete KEY` for each key"},
		{entity, configs, "use `--topic`, `--broker`, `--broker-defaults` or `--group`; " +
			"users and clients are for `describe-quotas` and `alter-quotas`"},
		{entity, quotas, "use `--user`, `--client` or `--ip`, or `--user-defaults` and the like"},
		{"--generate --topics-to-move-json-file --broker-list", "reassign-partitions",
			"make the file with `plan-balance`"},
		{"--list", "reassign-partitions", "use `list-reassignments`"},
		{"--disable-rack-aware", "plan-balance", "use `--ignore-racks`"},
		{"--from-beginning", "read-records", "use `--offset 0`"},
		{"--max-messages", "read-records", "use `--count`"},
		{"--list --describe --create --alter --delete --add --remove --reset-offsets --delete-offsets", "",
			"the action is part of the command's name, as in `describe-topics` or `delete-groups`"},
		{"--zookeeper --broker-list", "", "name the cluster's brokers with `--bootstrap-server`"},
		{"--admin.config --consumer.config", "", "use `--command-config`"},
	}
	habits := make([]Habit, len(rows))
	for i, row := range rows {
		habits[i] = Habit{Typed: strings.Fields(row[0]), Commands: strings.Fields(row[1]), Advice: row[2]}
	}
	return habits
}

// adviseHabit returns the end of an error about an unknown flag or command, or "" if it is no habit.
func adviseHabit(typed string, command *Command) string {
	typed = strings.TrimSuffix(strings.TrimPrefix(typed, "kafka-"), ".sh")
	for _, h := range Habits() {
		applies := len(h.Commands) == 0 || command != nil && slices.Contains(h.Commands, command.Name)
		if applies && slices.Contains(h.Typed, typed) {
			return "; " + strings.ReplaceAll(h.Advice, "`", "")
		}
	}
	return ""
}
