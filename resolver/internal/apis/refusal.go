package apis

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Refusal gives the reply with which a broker would refuse all of a request: an
// entry for each of the request's entries, and the code wherever there is room.
func Refusal(req kmsg.Request, code int16) kmsg.Response {
	resp := req.ResponseKind()
	refuse(reflect.ValueOf(resp).Elem(), reflect.Indirect(reflect.ValueOf(req)), code)
	return resp
}

// refuse fills in the answer to one entry of a request, or to the request itself.
func refuse(answer, asked reflect.Value, code int16) {
	if defaulted, ok := answer.Addr().Interface().(interface{ Default() }); ok {
		defaulted.Default()
	}
	bare := asked.Kind() != reflect.Struct
	if bare {
		// A plain name or number goes in the answer's first field of its type.
		for _, field := range answer.Fields() {
			if field.Type() == asked.Type() {
				field.Set(asked)
				break
			}
		}
	}
	for i := range answer.NumField() {
		field, name := answer.Field(i), answer.Type().Field(i).Name
		switch {
		case name == "ErrorCode":
			field.SetInt(int64(code))
		case name == "Offset":
			field.SetInt(-1)
		case bare:
		case field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.Struct:
			refuseList(field, name, asked, code)
		case name == "User":
			copyName(field, "Name", asked.FieldByName("Name"))
		default:
			copyName(field, name, asked.FieldByName(name))
		}
	}
}

func refuseList(answers reflect.Value, name string, asked reflect.Value, code int16) {
	// AlterReplicaLogDirs has its topics inside directories, and its reply does not.
	if dirs := asked.FieldByName("Dirs"); dirs.IsValid() {
		for i := range dirs.Len() {
			refuseList(answers, name, dirs.Index(i), code)
		}
	}
	for _, source := range listsAnsweredBy(name) {
		list := asked.FieldByName(source)
		if list.Kind() != reflect.Slice {
			continue
		}
		for i := range list.Len() {
			answer := reflect.New(answers.Type().Elem()).Elem()
			refuse(answer, list.Index(i), code)
			answers.Set(reflect.Append(answers, answer))
		}
	}
}

// listsAnsweredBy names the lists of a request that a list in a reply may answer.
func listsAnsweredBy(name string) []string {
	switch name {
	case "Results":
		return []string{"Creations", "Filters", "Deletions", "Upsertions", "FeatureUpdates"}
	case "Groups":
		return []string{"Groups", "GroupIDs"}
	case "TransactionStates":
		return []string{"TransactionalIDs"}
	case "Coordinators":
		return []string{"CoordinatorKeys"}
	default:
		return []string{name}
	}
}

// copyName copies a field that says what an entry is about. Other fields that a
// request and its reply share, such as a count of partitions, would read as facts.
func copyName(to reflect.Value, name string, from reflect.Value) {
	switch name {
	case "Topic", "TopicID", "Partition", "Group", "GroupID", "TransactionalID", "ProducerID",
		"ResourceType", "ResourceName", "Type", "Name", "Feature", "MemberID", "InstanceID":
		if from.IsValid() && from.Type() == to.Type() {
			to.Set(from)
		}
	}
}
