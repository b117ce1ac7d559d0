package conformance

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func accessScenarios() []parityScenario {
	return []parityScenario{
		{name: "acls stored", play: playStoredACLs},
		{name: "acls enforced", play: playEnforcedACLs},
		{name: "acls for a range of hosts", since: [2]int{4, 4}, play: playHostRanges},
		{name: "user without rights", play: playWithoutRights},
		{name: "quotas", play: playQuotas},
		{name: "scram users", play: playScramUsers},
		{name: "sasl exchange", play: playSASL},
	}
}

func topicACL(
	name, user string, op kmsg.ACLOperation, permission kmsg.ACLPermissionType,
) kmsg.CreateACLsRequestCreation {
	return kmsg.CreateACLsRequestCreation{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: name,
		ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal:           "User:" + user, Host: "*", Operation: op, PermissionType: permission,
	}
}

func aclsRequest(acls ...kmsg.CreateACLsRequestCreation) *kmsg.CreateACLsRequest {
	return &kmsg.CreateACLsRequest{Creations: acls}
}

func describeACLsRequest(name *string, pattern kmsg.ACLResourcePatternType, user string) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourceName: name, ResourcePatternType: pattern,
		Principal: new("User:" + user), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func deleteACLsRequest(user string, ops ...kmsg.ACLOperation) *kmsg.DeleteACLsRequest {
	req := &kmsg.DeleteACLsRequest{}
	for _, op := range ops {
		req.Filters = append(req.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
			Principal: new("User:" + user), Operation: op, PermissionType: kmsg.ACLPermissionTypeAny,
		})
	}
	return req
}

const allow, deny = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny

func playStoredACLs(s *side) {
	user, topic := s.name("u"), s.name("stored")+"-x"
	fields := []string{"ResourceName", "ResourcePatternType", "Principal", "Host", "Operation", "PermissionType"}
	read := topicACL(topic, user, kmsg.ACLOperationRead, allow)
	prefixed := topicACL(s.name("stored"), user, kmsg.ACLOperationWrite, deny)
	prefixed.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
	s.compare("create", 1, aclsRequest(read, read, prefixed, topicACL(topic, user, kmsg.ACLOperationDelete, allow)))
	s.await(1, describeACLsRequest(nil, kmsg.ACLResourcePatternTypeAny, user), func(resp kmsg.Response) bool {
		return strings.Count(outline(resp, "Host"), "Host") == 3
	})
	for _, pattern := range []kmsg.ACLResourcePatternType{
		kmsg.ACLResourcePatternTypeAny, kmsg.ACLResourcePatternTypeMatch,
		kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed,
	} {
		s.compare(pattern.String(), 1, describeACLsRequest(&topic, pattern, user), fields...)
	}
	unnamed, cluster, bare := read, read, read
	unnamed.ResourceName, cluster.ResourceType, bare.Principal = "", kmsg.ACLResourceTypeCluster, "no-type"
	s.compare("one good and one unnamed", 1, aclsRequest(read, unnamed))
	s.compare("wrong name for the cluster", 1, aclsRequest(cluster))
	if s.since(4, 0) {
		s.compare("principal without a type", 1, aclsRequest(bare))
	}
	s.compare("delete some", 1, deleteACLsRequest(user, kmsg.ACLOperationRead, kmsg.ACLOperationAlter), fields...)
	s.await(1, describeACLsRequest(nil, kmsg.ACLResourcePatternTypeAny, user), not(showing("READ", "Operation")))
	s.compare("delete the rest", 1, deleteACLsRequest(user, kmsg.ACLOperationAny), fields...)
}

func playHostRanges(s *side) {
	topic, _ := s.topic("ranged", nil, []int32{1})
	rule := func(host string, op kmsg.ACLOperation) kmsg.CreateACLsRequestCreation {
		acl := topicACL(topic, parityGuest, op, allow)
		acl.Host = host
		return acl
	}
	for _, host := range []string{"10.0.0.0/33", "db/8", "", "10.1.2.3/8", "2001:db8::/32"} {
		s.compare("host "+host, 1, aclsRequest(rule(host, kmsg.ACLOperationWrite)))
	}
	s.must(1, aclsRequest(rule("127.0.0.0/8", kmsg.ACLOperationRead)))
	describe := metadataRequest(topic)
	describe.IncludeTopicAuthorizedOperations = true
	s.note("%s", outline(s.as(parityGuest).await(1, describe, errorFree), "AuthorizedOperations"))
}

func playEnforcedACLs(s *side) {
	topic, id := s.topic("guarded", nil, []int32{1})
	guest, describe := s.as(parityGuest), metadataRequest(topic)
	describe.IncludeTopicAuthorizedOperations = true
	grant := func(op kmsg.ACLOperation, permission kmsg.ACLPermissionType) {
		before := outline(guest.ask(1, describe), "AuthorizedOperations")
		s.must(1, aclsRequest(topicACL(topic, parityGuest, op, permission)))
		guest.await(1, describe, not(showing(before, "AuthorizedOperations")))
		guest.compare(fmt.Sprint(permission, " ", op), 1, describe, "AuthorizedOperations")
		guest.compare("produce", 1, produceRequest(topic, id, 0, -1, recordBatch{values: 1}.encode()))
		guest.compare("fetch", 1, fetchRequest(topic, id, 0, 0))
		guest.compare("list offsets", 1, listOffsetsRequest(topic, 0, -2))
		guest.compare("producers", 1, describeProducersRequest(topic, 0))
		guest.compare("describe configs", 1, describeConfigsRequest(topicKind, topic))
	}
	grant(kmsg.ACLOperationWrite, allow)
	grant(kmsg.ACLOperationRead, allow)
	grant(kmsg.ACLOperationAlterConfigs, allow)
	grant(kmsg.ACLOperationWrite, deny)
	guest.compare("delete by id", s.controller(), deleteRequest(kmsg.DeleteTopicsRequestTopic{TopicID: id}), "Topic")
}

func playWithoutRights(s *side) {
	topic, id := s.topic("hidden", nil, []int32{1})
	guest, controller := s.as(parityGuest), s.controller()
	autoCreate := metadataRequest(s.name("auto"))
	autoCreate.AllowAutoTopicCreation = true
	atBroker := []kmsg.Request{
		metadataRequest(topic, s.name("missing")), autoCreate,
		&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}},
		produceRequest(topic, id, 0, -1, recordBatch{values: 1}.encode()), fetchRequest(topic, id, 0, 0),
		listOffsetsRequest(topic, 0, -1), epochRequest(topic, 0, -1, 0), deleteRecordsRequest(topic, 0, 0),
		describeProducersRequest(topic, 0), markerRequest(topic, 0, 1, 0),
		&kmsg.DescribeLogDirsRequest{}, moveDirRequest("/none", topic, 0),
		describeConfigsRequest(topicKind, topic), describeConfigsRequest(brokerKind, "1"),
		setRequest(topicKind, topic, "retention.ms", "1"), replaceRequest(topicKind, topic, "retention.ms", "1"),
		setRequest(brokerKind, "", "log.retention.ms", "1"),
		describeACLsRequest(nil, kmsg.ACLResourcePatternTypeAny, "x"),
		aclsRequest(topicACL(topic, parityGuest, kmsg.ACLOperationAll, allow)),
		deleteACLsRequest("x", kmsg.ACLOperationAny),
		&kmsg.DescribeClientQuotasRequest{}, quotaRequest("producer_byte_rate", 1, "user", new("x")),
		// Kafka never answers if it must refuse a null list of users.
		&kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{}},
	}
	if s.since(4, 0) {
		atBroker = append(atBroker, quorumRequest("__cluster_metadata"), describeConfigsRequest(groupKind, "g"),
			&kmsg.DescribeTopicPartitionsRequest{
				ResponsePartitionLimit: 9, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: topic}},
			},
			&kmsg.UpdateFeaturesRequest{TimeoutMillis: requestTimeout,
				FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
					{Feature: "group.version", MaxVersionLevel: 1, UpgradeType: 1},
				}})
	}
	for _, req := range atBroker {
		guest.compare(kmsg.NameForKey(req.Key()), 1, req)
	}
	for _, req := range []kmsg.Request{
		growRequest(topic, 2), deleteRequest(kmsg.DeleteTopicsRequestTopic{Topic: &topic}),
		electRequest(0, topic, 0), reassignRequest(topic, 0, []int32{2}),
		listReassignmentsRequest(topic, 0), s.upsertRequest("x", 1, 4096),
	} {
		guest.compare(kmsg.NameForKey(req.Key()), controller, req)
	}
	guest.at(4).compare("CreateTopics", controller, createRequest(sizedTopic(s.name("new"), 1, 1)))
	guest.compare("cluster", 1, &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true},
		"NodeID", "ClusterAuthorizedOperations")
	s.note("listed among all: %t", showing(topic, "Topic")(guest.ask(1, &kmsg.MetadataRequest{})))
}

func quotaRequest(
	key string, value float64, entityType string, name *string, more ...kmsg.AlterClientQuotasRequestEntryEntity,
) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: append(more, kmsg.AlterClientQuotasRequestEntryEntity{Type: entityType, Name: name}),
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: value}},
	}}}
}

func playQuotas(s *side) {
	type component = kmsg.DescribeClientQuotasRequestComponent
	const rate = "producer_byte_rate"
	user, fields := new(s.name("u")), []string{"Type", "Name", "Key", "Value"}
	ofUser := kmsg.AlterClientQuotasRequestEntryEntity{Type: "user", Name: user}
	s.compare("unknown key", 1, quotaRequest("no_such_rate", 1, "user", user))
	s.compare("unknown entity type", 1, quotaRequest(rate, 1, "team", user))
	s.compare("empty name", 1, quotaRequest(rate, 1, "user", new("")))
	s.compare("fraction", 1, quotaRequest(rate, 1.5, "user", user))
	s.compare("user's key on an ip", 1, quotaRequest(rate, 1, "ip", new("127.0.0.9")))
	s.compare("ip and user", 1, quotaRequest(rate, 1, "ip", new("127.0.0.9"), ofUser))
	if s.since(4, 0) {
		s.compare("zero", 1, quotaRequest(rate, 0, "user", user))
	}
	s.compare("user", 1, quotaRequest(rate, 1024, "user", user), "Type", "Name")
	s.compare("user and client", 1,
		quotaRequest("request_percentage", 12.5, "client-id", new("c"), ofUser), "Type", "Name")
	s.compare("user and default client", 1, quotaRequest(rate, 4096, "client-id", nil, ofUser), "Type", "Name")

	exact := component{EntityType: "user", Match: user}
	describe := func(strict bool, components ...component) kmsg.Request {
		return &kmsg.DescribeClientQuotasRequest{Strict: strict, Components: components}
	}
	s.await(1, describe(false, exact), showing("4096", "Value"))
	s.compare("all of the user", 1, describe(false, exact), fields...)
	s.compare("strict", 1, describe(true, exact), fields...)
	s.compare("default client", 1,
		describe(true, exact, component{EntityType: "client-id", MatchType: kmsg.QuotasMatchTypeDefault}), fields...)
	s.compare("any client", 1,
		describe(true, exact, component{EntityType: "client-id", MatchType: kmsg.QuotasMatchTypeAny}), fields...)
	s.compare("unknown filter type", 1, describe(false, component{EntityType: "team", Match: user}))
	s.compare("repeated filter", 1, describe(false, exact, exact))
	s.compare("ip and user filter", 1,
		describe(false, exact, component{EntityType: "ip", MatchType: kmsg.QuotasMatchTypeAny}))

	remove := quotaRequest(rate, 0, "user", user)
	remove.Entries[0].Ops[0].Remove = true
	s.compare("remove", 1, remove)
	s.note("%s", outline(s.await(1, describe(true, exact), not(showing("1024", "Value"))), fields...))
}

// upsertRequest gives a user its name as its SCRAM-SHA-256 password.
func (s *side) upsertRequest(user string, mechanism int8, iterations int32) *kmsg.AlterUserSCRAMCredentialsRequest {
	salt := []byte("pepper")
	salted, err := pbkdf2.Key(sha256.New, user, salt, int(iterations), sha256.Size)
	if err != nil {
		s.t.Fatal(err)
	}
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: user, Mechanism: mechanism, Iterations: iterations, Salt: salt, SaltedPassword: salted},
	}}
}

func playScramUsers(s *side) {
	user, controller := s.name("u"), s.controller()
	describe := func(users ...string) kmsg.Request {
		req := &kmsg.DescribeUserSCRAMCredentialsRequest{}
		for _, user := range users {
			req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: user})
		}
		return req
	}
	remove := &kmsg.AlterUserSCRAMCredentialsRequest{
		Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: user, Mechanism: 1}},
	}
	both := s.upsertRequest(user, 1, 4096)
	both.Deletions = remove.Deletions
	s.compare("describe missing", 1, describe(user), "User")
	s.compare("delete missing", controller, remove, "User")
	s.compare("empty name", controller, s.upsertRequest("", 1, 4096), "User")
	s.compare("unknown mechanism", controller, s.upsertRequest(user, 9, 4096), "User")
	s.compare("too few iterations", controller, s.upsertRequest(user, 1, 4095), "User")
	s.compare("too many iterations", controller, s.upsertRequest(user, 1, 16385), "User")
	s.compare("set", controller, s.upsertRequest(user, 1, 5000), "User")
	s.note("%s", outline(s.await(1, describe(user), errorFree), "User", "Mechanism", "Iterations"))
	s.compare("set and deleted", controller, both, "User")
	s.compare("described twice", 1, describe(user, user), "User")
	eventually(s.t, "a SCRAM log-in on "+s.kind, func() error { return s.scramLogIn(user, user) })
	s.note("wrong password: %v", s.scramLogIn(user, "wrong"))
	s.note("unknown user: %v", s.scramLogIn(s.name("nobody"), "wrong"))
	s.compare("delete", controller, remove, "User")
	s.note("%s", outline(s.await(1, describe(user), not(errorFree)), "User"))
}

func (s *side) scramLogIn(user, password string) error {
	conn, err := dialWire(s.cluster.addrs[0])
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.roundTrip(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"}); err != nil {
		return err
	}
	session, token, err := scram.Auth{User: user, Pass: password}.AsSha256Mechanism().Authenticate(s.t.Context(), "")
	for done := false; !done && err == nil; {
		var resp kmsg.Response
		if resp, err = conn.roundTrip(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: token}); err == nil {
			err = firstKafkaError(resp)
		}
		if err == nil {
			done, token, err = session.Challenge(resp.(*kmsg.SASLAuthenticateResponse).SASLAuthBytes)
		}
	}
	return err
}

func playSASL(s *side) {
	// converse sends requests on one new connection, until the broker closes it.
	converse := func(label string, requests ...kmsg.Request) {
		conn, err := dialWire(s.cluster.addrs[0])
		if err != nil {
			s.t.Fatal(err)
		}
		defer conn.Close()
		for _, req := range requests {
			s.stamp(req)
			resp, err := conn.roundTrip(req)
			if errors.Is(err, errHungUp) {
				label += " closed"
				break
			} else if err != nil {
				s.t.Fatalf("%s: %s: %v", s.kind, label, err)
			}
			label += fmt.Sprint(" ", outline(resp))
		}
		s.note("%s", label)
	}
	plain, admin := &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"}, plainToken(parityAdmin, parityAdmin)
	converse("log in", plain, admin, metadataRequest())
	converse("no log-in", metadataRequest())
	converse("unknown mechanism", &kmsg.SASLHandshakeRequest{Mechanism: "GSSAPI"}, metadataRequest())
	converse("wrong password", plain, plainToken(parityAdmin, "wrong"), metadataRequest())
	converse("malformed token", plain, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("admin")}, metadataRequest())
	converse("token after the log-in", plain, admin, admin, metadataRequest())
}
