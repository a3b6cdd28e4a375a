// The part of the adapter for Go 1.18 and later, which have fuzz targets.

package testing

// Each seed runs as a subtest, so this is needed only for what a target does around f.Fuzz.
func testfenceWatchFuzzTargets(targets []InternalFuzzTarget) {
	for index := range targets {
		body := targets[index].Fn
		targets[index].Fn = func(f *F) {
			testfenceBegin(&f.common)
			body(f)
		}
	}
}
