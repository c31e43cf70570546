package integration

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/gsymfs/gsymfs/convert"
)

// currentObjects is the folder in which startS3's server keeps the objects of this version of the converter.
var currentObjects = fmt.Sprint("s3/symbols/team/v", convert.Version)

// wantFiles checks how many paths match a pattern.
func (w *world) wantFiles(pattern string, want int) {
	w.t.Helper()
	if paths := w.glob(pattern); len(paths) != want {
		w.t.Errorf("%s matches %q, want %d paths", pattern, paths, want)
	}
}

func TestRemoteCache(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	call := w.buildApp()

	// What was cached before there was a bucket is uploaded too, once.
	w.Run("gsymfs warm src")
	s3, _ := w.startS3()
	w.wantIn("gsymfs warm src", "1 already cached, 0 fetched, 0 failed; 1 uploaded")
	w.wantIn("gsymfs warm src", "; 0 uploaded")
	w.wantFiles(currentObjects+"/build-id/*", 1)
	w.wantFiles(currentObjects+"/entries/*", 1)
	w.want("find s3/symbols/team -type f | wc -l", "2")

	// Another machine, with its credentials in a file, converts nothing.
	w.Write("credentials", []byte("[default]\r\naws_access_key_id = key\r\naws_secret_access_key = "+secret+"\r\n"))
	w.setenv("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "GSYMFS_CACHE="+w.Join("second"))
	w.Run("mkdir fleet && strip src/app -o fleet/stripped")
	m := w.mountAt("fleet", "mnt")
	w.want("cat mnt/stripped/lookup/"+call, appFrames)
	w.wantIn("cat mnt/stripped/info", "debug\ts3://symbols/team/")
	w.Write("fleet/whole", w.Read("src/app"))
	w.want("cat mnt/whole/lookup/"+call, appFrames)
	w.Run("rm fleet/whole")
	m.wantStat("conversions", 0)
	m.wantStat("remote_hits", 1)

	// A command finishes its upload before it exits.
	w.Run("gcc -g app.c lib.c -o new")
	w.Run("gsymfs lookup new work+0")
	w.wantFiles(currentObjects+"/entries/*", 2)

	// An outage costs one warning, and nothing that was fetched.
	s3.stop(syscall.SIGKILL)
	for _, binary := range []string{"new1", "new2", "new3"} {
		w.copyUncached("src/app", "fleet/"+binary)
		w.want("cat mnt/"+binary+"/lookup/"+call, appFrames)
	}
	m.stopWithWarning("left alone")
	w.wantNoWarning(w.wantLookup("fleet/stripped", call, appFrames))
}

func TestRemoteCacheFaults(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	call := w.buildApp()
	_, url := w.startS3()
	p := w.startProxy(url)
	w.setenv("AWS_ENDPOINT_URL=" + p.URL)
	copies := []string{"app1", "app2", "app3"}
	for _, binary := range copies {
		w.copyUncached("src/app", "src/"+binary)
	}
	w.Run("gsymfs warm src")
	p.gets.Store(0)

	wantLocalAnswers := func(cache, warning string) {
		t.Helper()
		m := w.mount("--cache", cache)
		for _, binary := range copies {
			w.want("cat mnt/"+binary+"/lookup/"+call, appFrames)
		}
		m.wantStat("conversions", 3)
		m.stopWithWarning(warning)
	}
	// Wrong bytes cost only their object.
	p.serve(p.corrupt)
	wantLocalAnswers("first", "wrong bytes")
	p.wantGets(3)

	// A server that does not answer is not asked again.
	p.serve(neverAnswer)
	wantLocalAnswers("second", "too slow")
	p.wantGets(1)

	// A damaged object is replaced by whoever meets it.
	p.serve(p.forward)
	for _, object := range w.glob(currentObjects + "/entries/*") {
		data := w.Read(object)
		data[40]++
		w.Write(object, data)
	}
	for _, binary := range slices.Concat(copies, []string{"app"}) {
		w.wantLookup("src/"+binary, call, appFrames, "--cache mender")
	}
	p.serve(p.refuseUploads)
	w.wantIn("gsymfs warm src --cache third", "4 fetched, 0 failed")

	// An upload that is refused fails warm, but not a lookup.
	w.copyUncached("src/app", "src/app")
	w.wantLookup("src/app", call, appFrames)
	w.wantFailure("gsymfs warm src", 1, "may be read-only")
}

func TestWrongBucketSettings(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.buildApp()
	w.startS3()
	w.Run("gsymfs warm src")
	for i, test := range []struct {
		setting string
		status  int
		message string
	}{
		{"AWS_SECRET_ACCESS_KEY=not-" + secret, 1, "credentials are refused"},
		{"AWS_ACCESS_KEY_ID=nobody", 1, "credentials are refused"},
		{"AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY=", 1, "no credentials were found"},
		{"GSYMFS_REMOTE_CACHE=s3://absent", 1, "bucket does not exist"},
		{"GSYMFS_REMOTE_CACHE=s3://me:" + secret + "@symbols", 2, "s3://BUCKET/PREFIX"},
		{"AWS_ENDPOINT_URL=me:" + secret + "@127.0.0.1", 2, "AWS_ENDPOINT_URL must be"},
	} {
		command := fmt.Sprintf("%s gsymfs warm src --verbose --cache fresh%d >stdout", test.setting, i)
		stderr := w.wantFailure(command, test.status, test.message)
		w.wantNoSecret(command, string(w.Read("stdout"))+stderr)
	}
}
