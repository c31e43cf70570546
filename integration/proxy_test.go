package integration

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
)

// A proxy stands before a server, counts downloads, and can misbehave.
type proxy struct {
	*httptest.Server
	w *world
	// forward passes a request on to the server. It is the handler until serve sets another.
	forward http.HandlerFunc
	handler atomic.Pointer[http.HandlerFunc]
	gets    atomic.Int64
}

func (w *world) startProxy(serverURL string) *proxy {
	w.t.Helper()
	target, err := url.Parse(serverURL)
	w.check(err)
	p := &proxy{w: w, forward: httputil.NewSingleHostReverseProxy(target).ServeHTTP}
	p.serve(p.forward)
	p.Server = httptest.NewServer(p)
	w.t.Cleanup(p.Close)
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		p.gets.Add(1)
	}
	p.handler.Load().ServeHTTP(w, r)
}

// serve sets the handler of the requests that follow.
func (p *proxy) serve(handler http.HandlerFunc) {
	p.handler.Store(&handler)
}

// wantGets checks the number of GET requests since its last call.
func (p *proxy) wantGets(want int64) {
	p.w.t.Helper()
	if got := p.gets.Swap(0); got != want {
		p.w.t.Errorf("the server got %d GET requests, want %d", got, want)
	}
}

// corrupt changes the first byte of each download.
func (p *proxy) corrupt(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		p.forward(w, r)
		return
	}
	response := httptest.NewRecorder()
	p.forward(response, r)
	body := response.Body.Bytes()
	if response.Code == http.StatusOK && len(body) > 0 {
		body[0]++
	}
	maps.Copy(w.Header(), response.Header())
	w.WriteHeader(response.Code)
	_, _ = w.Write(body) // the client may have gone
}

// refuseUploads answers as a bucket does to read-only credentials.
func (p *proxy) refuseUploads(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPut {
		http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		return
	}
	p.forward(w, r)
}

func neverAnswer(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// requireToken refuses the requests whose Authorization header is not the secret.
func requireToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != secret {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}
