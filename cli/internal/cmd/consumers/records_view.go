package consumers

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kroute/kroute/cli/internal/render"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/human"
)

// shownBytes is how much of a key or a value people are shown.
const shownBytes = 1000

// An encoding says how bytes were turned into text.
type encoding string

const (
	asUTF8   encoding = "utf8"
	asBase64 encoding = "base64"
)

// encode returns nil for Kafka's null.
func encode(data []byte) (*string, *encoding) {
	switch {
	case data == nil:
		return nil, nil
	case utf8.Valid(data):
		return new(string(data)), new(asUTF8)
	}
	return new(base64.StdEncoding.EncodeToString(data)), new(asBase64)
}

// A keyValue is a header, or the key and the value of a record.
type keyValue struct {
	Key           *string   `json:"key"`
	KeyEncoding   *encoding `json:"key_encoding"`
	Value         *string   `json:"value"`
	ValueEncoding *encoding `json:"value_encoding"`
}

func keyValueOf(key, value []byte) (kv keyValue) {
	kv.Key, kv.KeyEncoding = encode(key)
	kv.Value, kv.ValueEncoding = encode(value)
	return kv
}

type recordRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Timestamp *int64 `json:"timestamp"`
	keyValue
	Headers     []keyValue           `json:"headers"`
	ProducerID  *int64               `json:"producer_id"`
	Transaction *admin.RecordOutcome `json:"transaction"`
}

func recordRowOf(r *admin.Record) recordRow {
	return recordRow{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: render.Known(r.Timestamp.UnixMilli()),
		keyValue: keyValueOf(r.Key, r.Value),
		Headers: render.MapEach(r.Headers, func(h *kgo.RecordHeader) keyValue {
			return keyValueOf([]byte(h.Key), h.Value)
		}),
		ProducerID: render.Known(r.ProducerID), Transaction: render.NonEmpty(r.Transaction),
	}
}

// drawRecordFields gives the headers as JSON, since they are a list of their own.
func drawRecordFields(p *render.Page, rows []recordRow) {
	p.Table("TOPIC", "PARTITION", "OFFSET", "TIMESTAMP", "KEY", "VALUE", "HEADERS", "PRODUCER-ID", "TRANSACTION",
		"KEY-ENCODING", "VALUE-ENCODING")
	for _, r := range rows {
		headers, _ := json.Marshal(r.Headers) // Strings always marshal.
		p.Row(render.Text(r.Topic), render.Number(r.Partition), render.Number(r.Offset), render.Instant(r.Timestamp),
			render.OptionalText(r.Key), render.OptionalText(r.Value), render.Text(string(headers)),
			render.Optional(r.ProducerID), render.OptionalText((*string)(r.Transaction)),
			render.OptionalText((*string)(r.KeyEncoding)), render.OptionalText((*string)(r.ValueEncoding)))
	}
}

// drawRecordBlocks gives each record a few lines, as keys and values fit in no column.
func drawRecordBlocks(p *render.Page, rows []recordRow) {
	for _, r := range rows {
		heading := []string{fmt.Sprintf("%s/%d offset %d", r.Topic, r.Partition, r.Offset)}
		if r.Timestamp != nil {
			heading = append(heading, render.Instant(r.Timestamp).String())
		}
		if r.ProducerID != nil {
			heading = append(heading, fmt.Sprintf("producer %d", *r.ProducerID))
		}
		tone := render.Strong
		if r.Transaction != nil {
			heading = append(heading, string(*r.Transaction))
			if *r.Transaction != admin.RecordCommitted {
				tone = render.Warn
			}
		}
		p.Gap()
		p.Linef(tone, "%s", strings.Join(heading, "  "))
		if r.Key != nil {
			p.Linef(render.Plain, "  key     %s", forPeople(r.Key, r.KeyEncoding))
		}
		for _, h := range r.Headers {
			key, value := forPeople(h.Key, h.KeyEncoding), forPeople(h.Value, h.ValueEncoding)
			p.Linef(render.Faint, "  header  %s: %s", key, value)
		}
		p.Linef(render.Plain, "  value   %s", forPeople(r.Value, r.ValueEncoding))
	}
}

func forPeople(text *string, how *encoding) string {
	switch {
	case text == nil:
		return "(null)"
	case *text == "":
		return "(empty)"
	}
	shown := *text
	if len(shown) > shownBytes {
		rest := human.Size(int64(len(shown) - shownBytes))
		shown = fmt.Sprintf("%s… (%s more in -o json)", strings.ToValidUTF8(shown[:shownBytes], ""), rest)
	}
	if *how == asBase64 {
		return "(base64) " + shown
	}
	return shown
}
