package integration

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
)

func TestDebuginfod(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	call := w.buildApp()
	// The server has a debug file and its dwz file. It has nothing for src/unknown.
	w.Run(`install -D src/app served/app
		cp src/app twin
		dwz -m served/common -M /usr/lib/debug/.dwz/absent served/app twin
		strip src/app
		gcc app.c lib.c -o src/unknown`)
	p := w.startProxy(w.startDebuginfod("served", 2))
	useServer := "--debuginfod " + strings.Replace(p.URL, "//", "//me:"+secret+"@", 1)

	// The variable that distributions set is ignored.
	w.setenv("DEBUGINFOD_URLS=" + p.URL)
	w.wantMiss("src/app", call)
	p.wantGets(0)

	wantFault := func(fault http.HandlerFunc, warning string) {
		t.Helper()
		p.serve(fault)
		stderr := w.wantMiss("src/app", call, useServer)
		w.wantContains("the warning", stderr, warning)
		w.wantNoSecret("the warning", stderr)
		p.wantGets(1)
	}
	wantFault(p.corrupt, "wrong bytes")
	w.setenv("DEBUGINFOD_TIMEOUT=1")
	wantFault(neverAnswer, "too slow")
	w.setenv("DEBUGINFOD_TIMEOUT=")

	// What was answered during the outage is not final.
	p.serve(p.forward)
	m := w.mount(useServer, "--verbose")
	w.want("cat mnt/app/lookup/"+call, appFrames)
	w.want("grep -c ^debug mnt/app/info", "2")
	w.wantNoSecret("info", w.Run("cat mnt/app/info"))
	p.wantGets(2)
	m.stop(syscall.SIGTERM)
	w.wantNoSecret("the log", m.output())

	// Once converted, a download is not needed again. A miss is remembered too.
	w.wantLookup("src/app", call, appFrames, useServer)
	p.wantGets(0)
	for range 2 {
		w.wantIn("gsymfs lookup src/unknown work+0 "+useServer, "\twork\t??:0")
	}
	p.wantGets(1)

	// Without the flag, what came from the server is not used.
	w.wantMiss("src/app", call)

	w.Run("gsymfs convert src/app -o app.gsym " + useServer)
	w.wantLookup("app.gsym", call, appFrames)
}

func TestDebuginfodHeaders(t *testing.T) {
	t.Parallel()
	f := newDebuginfodFleet(t, 1)
	f.proxy.serve(requireToken(f.proxy.forward))
	f.wantFailure("gsymfs warm src", 1, "the credentials are refused (401)")

	f.setenv("DEBUGINFOD_HEADERS_FILE=headers")
	f.Write("headers", []byte("\n"+secret+"\n"))
	stderr := f.wantFailure("gsymfs warm src", 1, "DEBUGINFOD_HEADERS_FILE: headers: line 2 must be NAME: VALUE")
	f.wantNoSecret("the warning", stderr)

	f.Write("headers", []byte("\uFEFFAuthorization: "+secret+"\r\n\r\n"))
	f.wantNoSecret("the log", f.wantLookup("src/0", f.call, appFrames, "--verbose"))
}
