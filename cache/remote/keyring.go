package remote

import (
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// A keyring holds the keys that sign requests. The SDK renews those whose expiry it knows, but reads
// its files only once. So a keyring drops a source that has failed, and reads the settings again.
type keyring struct {
	mu     sync.Mutex
	source *source // nil once dropped
	keys   aws.Credentials
	issuer *source // of keys
}

// A source is the provider that one reading of the settings chose. Its address is its identity.
type source struct {
	provider aws.CredentialsProvider
}

// Retrieve gives the SDK the keys of the latest refresh. It never waits.
func (k *keyring) Retrieve(context.Context) (aws.Credentials, error) { return k.current(), nil }

func (k *keyring) current() aws.Credentials {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.keys
}

// use sets the first source.
func (k *keyring) use(provider aws.CredentialsProvider) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.source = &source{provider}
}

// reject drops the source of keys that a server has refused, unless another request has done so.
func (k *keyring) reject(keys aws.Credentials) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.keys == keys && k.source == k.issuer {
		k.source = nil
	}
}

// refresh takes the source's keys, which costs nothing while they are far from expiry.
func (k *keyring) refresh(ctx context.Context) error {
	from, err := k.load(ctx)
	if err != nil || isAnonymous(from.provider) {
		return err
	}
	keys, err := from.provider.Retrieve(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case from != k.source: // it was dropped meanwhile
	case err == nil:
		k.keys = keys
		k.issuer = from
	case ctx.Err() == nil: // otherwise it is still at work, and will keep its keys for the next call
		k.source = nil
	}
	return explainSource(err)
}

// load returns the source, and reads the settings if there is none.
func (k *keyring) load(ctx context.Context) (*source, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.source != nil {
		return k.source, nil
	}
	settings, err := loadSettings(ctx)
	if err != nil {
		return nil, err
	}
	k.source = &source{settings.Credentials}
	return k.source, nil
}

func isAnonymous(provider aws.CredentialsProvider) bool {
	return aws.IsCredentialsProvider(provider, aws.AnonymousCredentials{})
}
