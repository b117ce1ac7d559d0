package change

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/kroute/kroute/resolver"
)

const undoFileVersion = 2

// undoFile is the stored form of an [Undo].
type undoFile struct {
	Version   int       `json:"version"`
	SavedAt   time.Time `json:"saved_at"`
	ClusterID string    `json:"cluster_id"`
	// Checksum catches damage that is still valid JSON. A lost "before" would
	// otherwise read as "there was none", and the undo would delete the item.
	Checksum string          `json:"sha256"`
	Changes  json.RawMessage `json:"changes"`
}

// checksum covers the cluster id and the changes, whatever their white space, escapes and
// order of keys, which a tool such as jq may change.
func (f *undoFile) checksum() string {
	var changes any
	decoder := json.NewDecoder(bytes.NewReader(f.Changes))
	decoder.UseNumber()
	_ = decoder.Decode(&changes)          // Only missing changes can fail, and their sum is then wrong.
	canonical, _ := json.Marshal(changes) // What was decoded can be encoded.
	sum := sha256.Sum256(append([]byte(f.ClusterID), canonical...))
	return hex.EncodeToString(sum[:])
}

// A fingerprint tells the records of two undos apart, at a fraction of the cost of their files.
type fingerprint [sha256.Size]byte

func (u *Undo) fingerprint() fingerprint {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(u.records) // Saving the undo reports any failure to encode it.
	return fingerprint(hash.Sum(nil))
}

// MarshalJSON returns the content of an undo file.
func (u *Undo) MarshalJSON() ([]byte, error) {
	changes, err := json.Marshal(u.records)
	if err != nil {
		return nil, err
	}
	file := undoFile{Version: undoFileVersion, SavedAt: u.SavedAt, ClusterID: u.ClusterID, Changes: changes}
	file.Checksum = file.checksum()
	data, err := json.MarshalIndent(file, "", "  ")
	return append(data, '\n'), err
}

// ParseUndo reads an undo file of this or an earlier version. One that is
// damaged, or from a later version, fails with [resolver.ErrInvalidArgument].
func ParseUndo(data []byte) (*Undo, error) {
	var file undoFile
	err := json.Unmarshal(data, &file)
	switch {
	case file.Version > undoFileVersion:
		return nil, resolver.Invalidf("it is an undo file of version %d, and this kroute reads up to version %d",
			file.Version, undoFileVersion)
	case err != nil:
		return nil, resolver.Invalidf("it is damaged, or not an undo file: %w", err)
	case file.Version < 1:
		return nil, resolver.Invalidf(`it is not an undo file: it lacks "version"`)
	}

	undo := &Undo{ClusterID: file.ClusterID, SavedAt: file.SavedAt}
	if file.Version == 1 {
		if undo.records.Groups, err = parseUndoV1(data); err != nil {
			return nil, err
		}
		return undo, nil
	}
	if file.Checksum != file.checksum() {
		return nil, resolver.Invalidf("it is damaged or was edited: its checksum does not match")
	}
	decoder := json.NewDecoder(bytes.NewReader(file.Changes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&undo.records); err != nil {
		return nil, resolver.Invalidf("it holds changes that only a later kroute can undo: %w", err)
	}
	return undo, nil
}
