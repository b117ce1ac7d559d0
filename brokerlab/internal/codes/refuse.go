package codes

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Refuse returns a response to req that gives code to the request as a whole
// and to every item that it names.
func Refuse(req kmsg.Request, code int16) kmsg.Response {
	resp := req.ResponseKind()
	mirror(reflect.ValueOf(resp).Elem(), reflect.ValueOf(normalized(req)).Elem(), code)
	switch resp := resp.(type) {
	case *kmsg.FetchResponse:
		if len(resp.Topics) > 0 && code != kerr.FetchSessionIDNotFound.Code &&
			code != kerr.InvalidFetchSessionEpoch.Code {
			resp.ErrorCode = 0 // clients take a code here for a broken session
		}
	case *kmsg.ShareFetchResponse:
		for _, t := range resp.Topics {
			for i := range t.Partitions {
				t.Partitions[i].AcknowledgeErrorCode = code
				t.Partitions[i].Records = []byte{} // the Java client cannot read null here
			}
		}
	case *kmsg.DescribeLogDirsResponse:
		if req.GetVersion() < 3 { // these have no code of their own
			resp.Dirs = []kmsg.DescribeLogDirsResponseDir{{ErrorCode: code}}
		}
	}
	return resp
}

// normalized returns a request whose items lie where mirror looks for them.
func normalized(req kmsg.Request) kmsg.Request {
	switch req := req.(type) {
	case *kmsg.DeleteTopicsRequest:
		flat := &kmsg.DeleteTopicsRequest{Topics: req.Topics}
		for _, name := range req.TopicNames {
			flat.Topics = append(flat.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
		}
		return flat
	case *kmsg.AlterReplicaLogDirsRequest:
		flat := new(kmsg.DescribeLogDirsRequest)
		for _, dir := range req.Dirs {
			for _, t := range dir.Topics {
				flat.Topics = append(flat.Topics, kmsg.DescribeLogDirsRequestTopic(t))
			}
		}
		return flat
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		flat, seen := new(kmsg.DescribeUserSCRAMCredentialsRequest), map[string]bool{}
		add := func(user string) {
			if !seen[user] {
				seen[user] = true
				flat.Users = append(flat.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: user})
			}
		}
		for _, d := range req.Deletions {
			add(d.Name)
		}
		for _, u := range req.Upsertions {
			add(u.Name)
		}
		return flat
	}
	return req
}

// counterpart returns the field of a request that a response's field answers.
func counterpart(from reflect.Value, name string) reflect.Value {
	candidates := []string{name}
	switch name {
	case "Results":
		candidates = append(candidates, "Creations", "Filters", "Users", "FeatureUpdates")
	case "Groups":
		candidates = append(candidates, "GroupIDs")
	case "Coordinators":
		candidates = append(candidates, "CoordinatorKeys")
	case "TransactionStates":
		candidates = append(candidates, "TransactionalIDs")
	case "User":
		candidates = append(candidates, "Name")
	}
	for _, candidate := range candidates {
		if f := from.FieldByName(candidate); f.IsValid() {
			return f
		}
	}
	return reflect.Value{}
}

// mirror makes the struct to answer from, which is a struct or a bare name or number.
func mirror(to, from reflect.Value, code int16) {
	if d, ok := to.Addr().Interface().(interface{ Default() }); ok {
		d.Default()
	}
	named := false
	for i := range to.NumField() {
		field, name := to.Field(i), to.Type().Field(i).Name
		switch {
		case name == codeField:
			field.SetInt(int64(code))
		case name == "NodeID":
			field.SetInt(-1)
		case from.Kind() != reflect.Struct:
			if !named && field.Type() == from.Type() {
				field.Set(from)
				named = true
			}
		case name != "UnknownTags" && name != "Version":
			answer(field, name, counterpart(from, name), code)
		}
	}
}

// answer fills one field of a response from its counterpart, if that fits.
func answer(field reflect.Value, name string, source reflect.Value, code int16) {
	switch {
	case !source.IsValid():
	case isStructList(field.Type()) && source.Kind() == reflect.Slice && name != "Configs":
		field.Set(reflect.MakeSlice(field.Type(), source.Len(), source.Len()))
		for i := range source.Len() {
			mirror(field.Index(i), source.Index(i), code)
		}
	case source.Type() == field.Type():
		field.Set(source)
	}
}
