package remote

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// The error codes of S3 that have a meaning here.
const (
	codeNoSuchKey    = "NoSuchKey"
	codeNoSuchBucket = "NoSuchBucket"
	codeAccessDenied = "AccessDenied"

	codeExpiredToken      = "ExpiredToken"
	codeRefreshRequired   = "TokenRefreshRequired"
	codeUnknownKey        = "InvalidAccessKeyId"
	codeVersityUnknownKey = "XAdminUserNotFound"
)

var (
	errExpired  = errors.New("the credentials have expired")
	errUnsigned = errors.New("no credentials were found, and the bucket is not public")
)

// codeOf returns the server's code for an error, or "" if the error is not the server's.
func codeOf(err error) string {
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return ""
	}
	// The SDK makes up a code for a response that has none, such as a proxy's.
	code := refusal.ErrorCode()
	if code == "UnknownError" || code == "NotFound" || code == "Forbidden" {
		switch responseOf(err).StatusCode {
		case http.StatusNotFound:
			return codeNoSuchKey
		case http.StatusForbidden:
			return codeAccessDenied
		}
	}
	return code
}

// isStaleKey reports whether newer credentials from the same source may cure an error.
func isStaleKey(err error) bool {
	code := codeOf(err)
	return code == codeExpiredToken || code == codeRefreshRequired || code == codeUnknownKey || code == codeVersityUnknownKey
}

// regionOf returns the bucket's region if an error names it, or else "".
func regionOf(err error) string {
	region := responseOf(err).Header.Get("X-Amz-Bucket-Region")
	refusal, ok := errors.AsType[smithy.APIError](err)
	if region == "" && ok && refusal.ErrorCode() == "AuthorizationHeaderMalformed" {
		// Some servers have only the words "the region 'a' is wrong; expecting 'b'".
		_, region, _ = strings.Cut(refusal.ErrorMessage(), "expecting ")
		region = strings.Trim(region, `'".`)
	}
	if !smithyhttp.ValidHostLabel(region) {
		return ""
	}
	return region
}

// explain names the cause, and leaves out the server's own text, which can quote a key.
func explain(err error) error {
	status := responseOf(err).StatusCode
	if status == 0 {
		return err
	}
	switch code := codeOf(err); code {
	case codeNoSuchBucket:
		return errors.New("the bucket does not exist")
	case codeAccessDenied:
		return errors.New("the credentials are refused: they may be read-only")
	case codeExpiredToken, codeRefreshRequired:
		return errExpired
	case codeUnknownKey, codeVersityUnknownKey, "SignatureDoesNotMatch", "InvalidToken":
		return fmt.Errorf("the credentials are refused (%s)", code)
	case "PermanentRedirect", "MovedPermanently", "IllegalLocationConstraintException":
		return errors.New("the bucket is in another region: set AWS_REGION")
	default:
		return fmt.Errorf("the server answered %d %.60q", status, code)
	}
}

// responseOf returns the response that caused an error, or else an empty one.
func responseOf(err error) *smithyhttp.Response {
	if failure, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return failure.Response
	}
	return &smithyhttp.Response{Response: new(http.Response)}
}
