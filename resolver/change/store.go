package change

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// Store is a directory for what outlives a process, such as undo files. Its
// files are private to the user. The zero Store is the one that the kroute
// command uses: $XDG_STATE_HOME/kroute, by default ~/.local/state/kroute.
type Store struct {
	Dir string
}

func (s Store) dir() (string, error) {
	if s.Dir != "" {
		return s.Dir, nil
	}
	base := os.Getenv("XDG_STATE_HOME")
	if base == "" && runtime.GOOS == "windows" {
		base = os.Getenv("LocalAppData")
	}
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("no state directory; set XDG_STATE_HOME: %w", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(base, "kroute"), nil
}

// Save writes an undo to a new file, and returns its path.
func (s Store) Save(undo *Undo) (string, error) {
	data, err := undo.MarshalJSON()
	if err != nil {
		return "", err
	}
	return s.Create("undo", data)
}

// Create writes a new file named KIND-TIME-N.json, and returns its path once it
// is on disk. Names of one kind sort by age.
func (s Store) Create(kind string, data []byte) (string, error) {
	dir, err := s.dir()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("%w; set XDG_STATE_HOME to a directory that can be written", err)
	}
	file, err := os.CreateTemp(dir, kind+time.Now().UTC().Format("-20060102T150405.000000Z")+"-*.json")
	if err != nil {
		return "", fmt.Errorf("%w; set XDG_STATE_HOME to a directory that can be written", err)
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		// Half a file would later be taken for the newest undo.
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// replace changes a file's content in one step, so that a crash leaves either
// the old or the new.
func (s Store) replace(path string, data []byte) error {
	temporary, err := s.Create(".partial", data)
	if err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// ErrNoUndo says that a store holds no undo file for a cluster.
var ErrNoUndo = errors.New("no undo file")

// NewestUndo returns the last undo that was saved for the client's cluster, and
// its path. A newer file that cannot be read is an error, since passing over it
// could revert the wrong write.
func (s Store) NewestUndo(ctx context.Context, client *admin.Client) (*Undo, string, error) {
	cluster, err := clusterID(ctx, client)
	if err != nil {
		return nil, "", err
	}
	dir, err := s.dir()
	if err != nil {
		return nil, "", err
	}
	files := os.DirFS(dir)
	names, _ := fs.Glob(files, "undo-*.json") // Only a bad pattern fails.
	// The names of version 1 have no fraction of a second, and their Z would sort behind one.
	slices.SortFunc(names, func(a, b string) int {
		return strings.Compare(strings.ReplaceAll(a, "Z", ""), strings.ReplaceAll(b, "Z", ""))
	})
	for _, name := range slices.Backward(names) {
		path := filepath.Join(dir, name)
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, "", err
		}
		undo, err := ParseUndo(data)
		if err != nil {
			return nil, "", resolver.Wrap(err, path)
		}
		if undo.ClusterID == cluster {
			undo.Store = s
			return undo, path, nil
		}
	}
	return nil, "", fmt.Errorf("%w for the cluster %s in %s", ErrNoUndo, cluster, dir)
}
