package debuginfod

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
)

const headersVariable = "DEBUGINFOD_HEADERS_FILE"

// headersFromEnv reads the file of extra headers, if one is named. It is called
// for each download, as in elfutils, so that a token can be renewed under a mount.
func headersFromEnv() (http.Header, error) {
	path := os.Getenv(headersVariable)
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", headersVariable, err)
	}
	headers, err := parseHeaders(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", headersVariable, path, err)
	}
	return headers, nil
}

// parseHeaders takes one header a line. It refuses the lines that elfutils skips
// in silence, since a server may answer a request without its token with a miss.
func parseHeaders(text string) (http.Header, error) {
	// A field of RFC 9110 that has a value. It is compiled here to keep it out of start-up.
	field := regexp.MustCompile("^([\\w!#$%&'*+.^`|~-]+):[ \t]*([\t[:^cntrl:]]+)$")
	const byteOrderMark = "\uFEFF"
	headers := http.Header{}
	for i, line := range strings.Split(strings.TrimPrefix(text, byteOrderMark), "\n") {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		match := field.FindStringSubmatch(line)
		if match == nil {
			// Not quoted, since it may hold a token.
			return nil, fmt.Errorf("line %d must be NAME: VALUE", i+1)
		}
		headers.Add(match[1], match[2])
	}
	return headers, nil
}

// A headerTransport adds headers to the requests for one origin. If they were
// on the first request instead, [http.Client] would copy them to wherever a redirect leads.
type headerTransport struct {
	origin  *url.URL
	headers http.Header
	next    http.RoundTripper
}

func (t headerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme == t.origin.Scheme && strings.EqualFold(request.URL.Host, t.origin.Host) {
		request = request.Clone(request.Context())
		maps.Copy(request.Header, t.headers)
		request.Host = t.headers.Get("Host") // net/http takes this one from here, or else from the URL
	}
	return t.next.RoundTrip(request)
}
