package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
)

// missLife is how long a server is believed when it has no such file, or fails.
const missLife = 10 * time.Minute

// retryInterval is how often a download whose conversion has warnings is sought again. The
// server may get a sound file, but more likely it will not, and a debug file can take minutes to come.
const retryInterval = 24 * time.Hour

// downloadedFiles asks debuginfod for the missing files, and converts if that makes the
// debug data whole. Whatever it does get is at hand for the sources after it.
func (a *attempt) downloadedFiles() (Result, error) {
	if err := a.findWithDownloads(); err != nil {
		return Result{}, err
	}
	if a.found.Detail != locate.WholeDWARF {
		if len(a.found.Wanted) > 0 || a.unfetched != nil {
			a.askAgainLater()
		}
		return Result{}, errNext
	}
	result, err := a.convertFiles()
	if err != nil || a.found.ID == "" {
		return result, err
	}
	a.remember(currentVersion, pointer{key: result.Entry.Key(), source: a.found.DebugFile().Name()})
	if hasWarnings(result) {
		a.Cache.PutNote(a.retryNote(), []byte{1}, retryInterval)
	}
	return result, nil
}

// earlierDownload goes back to a conversion with warnings, if the servers no longer have its files.
func (a *attempt) earlierDownload() (Result, error) {
	if !a.downloadingAgain {
		return Result{}, errNext
	}
	result, ok := a.followRemembered(currentVersion)
	if !ok {
		return Result{}, errNext
	}
	a.Cache.PutNote(a.retryNote(), []byte{1}, retryInterval)
	result.Unfetched = a.unfetched
	return result, nil
}

func (a *attempt) mayDownloadAgain() bool {
	return a.Debuginfod != nil && (a.Republish || !a.hasNote(a.retryNote()))
}

func (a *attempt) retryNote() string {
	return fmt.Sprintf("downloaded %v %v", a.found.ID, a.Debuginfod)
}

func hasWarnings(result Result) bool { return len(result.Entry.Value().Warnings()) > 0 }

func (a *attempt) findWithDownloads() error {
	if a.Debuginfod == nil {
		return nil
	}
	options := a.locateOptions()
	options.Fetch = a.download
	found, err := a.Find(a.found.Inputs[0].File, options)
	if err != nil {
		return err
	}
	a.found.Close()
	a.found = found
	return nil
}

// download asks debuginfod, unless it lately had no such file. The cache
// remembers that for other processes, and memory for when there is no cache.
func (a *attempt) download(id object.ID) (*os.File, error) {
	return a.downloadDebugFile(a.ctx, id)
}

func (a *attempt) downloadDebugFile(ctx context.Context, id object.ID) (*os.File, error) {
	return a.downloadUnlessMissed(fmt.Sprintf("missing %v %v", id, a.Debuginfod), func() (*os.File, error) {
		return a.Debuginfod.Fetch(ctx, id)
	})
}

func (a *attempt) downloadUnlessMissed(note string, fetch func() (*os.File, error)) (*os.File, error) {
	start := time.Now()
	missed, _ := a.misses.Get(note) // the zero time is long ago
	if start.Sub(missed) < missLife || a.hasNote(note) {
		return nil, fs.ErrNotExist
	}
	f, err := fetch()
	switch {
	case err == nil:
		a.Events.Download(start)
	case errors.Is(err, fs.ErrNotExist):
		a.misses.Add(note, start)
		a.Cache.PutNote(note, []byte{1}, missLife)
	default:
		a.serverFailed(err)
	}
	return f, err
}
