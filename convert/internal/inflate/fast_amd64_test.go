package inflate

import "testing"

func TestRoundTripWithoutAssembly(t *testing.T) {
	defer func(was bool) { accelerated = was }(accelerated)
	accelerated = false
	checkRoundTrips(t)
}
