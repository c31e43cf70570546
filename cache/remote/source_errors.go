package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
)

var (
	errNoCredentials = errors.New("the source of credentials that the AWS settings name gave none")
	errLoginExpired  = errors.New("the login has expired")
)

// explainSource names why a source gave no keys. It leaves out the SDK's
// text, which can quote a token, a URL or what a credential process printed.
func explainSource(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error() // for the causes to which the SDK gives no exported type
	request, isRequest := errors.AsType[*url.Error](err)
	file, isFile := errors.AsType[*fs.PathError](err)
	code := codeOf(err)
	switch {
	case errors.Is(err, errNoMetadata):
		return errNoMetadata
	case has[*processcreds.ProviderError](err):
		return fmt.Errorf("%w: credential_process failed", errNoCredentials)
	case isTimeout(err):
		return fmt.Errorf("%w: it is too slow", errNoCredentials)
	case isRequest:
		return fmt.Errorf("%w: the connection failed: %w", errNoCredentials, request.Err)
	case has[*ssocreds.InvalidTokenError](err), has[*ssocreds.TokenExpiredError](err), code == "UnauthorizedException":
		return fmt.Errorf("%w: run aws sso login", errLoginExpired)
	case strings.Contains(text, "please reauthenticate"):
		return fmt.Errorf("%w: run aws login", errLoginExpired)
	case code == "ExpiredTokenException":
		return fmt.Errorf("%w: the web identity token is too old", errLoginExpired)
	case code == codeExpiredToken:
		return errExpired
	case isFile:
		return fmt.Errorf("%w: %w", errNoCredentials, file)
	case code != "":
		return fmt.Errorf("%w: it answered %.60q", errNoCredentials, code)
	case strings.Contains(text, "retrieve jwt"), strings.Contains(text, "authorization token"):
		return fmt.Errorf("%w: its token is absent or unusable", errNoCredentials)
	}
	return errNoCredentials
}

// has reports whether an error's tree has one of a type.
func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
