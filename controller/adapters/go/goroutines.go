// The part of the adapter that lets the controller see which goroutine made a call, and for which test.
//
// Each test's goroutine gets a profiler label of its own, which the runtime copies to every goroutine
// that it starts. The label holds nothing: only its address counts. At a leak, the controller reads the
// runtime's list of goroutines to find the one on the calling thread. blame/goroutines.rs is the other half.

package testing

// Go has promised to keep these three. Its linker refuses a reference to most of the runtime's other names.

//go:linkname testfenceSetLabel runtime/pprof.runtime_setProfLabel
func testfenceSetLabel(label testfenceUnsafe.Pointer)

//go:linkname testfenceGetLabel runtime/pprof.runtime_getProfLabel
func testfenceGetLabel() testfenceUnsafe.Pointer

//go:linkname testfenceOwnThread runtime.getm
func testfenceOwnThread() uintptr

// Indices of words in the runtime's record of a goroutine, g. The compiler and cgo depend on them too.
const (
	testfenceStackLow  = 0
	testfenceStackHigh = 1
	testfenceThread    = 6
)

// The profiler reads a label as a map up to Go 1.23, and then as a slice. This is an empty one of either.
type testfenceLabel struct {
	asMap map[string]string
	_     [7]uintptr
}

func testfenceNewLabel() testfenceUnsafe.Pointer {
	return testfenceUnsafe.Pointer(&testfenceLabel{asMap: map[string]string{}})
}

// testfenceGoroutines is the testfenceTracker that needs no test to keep to a thread.
type testfenceGoroutines struct {
	// The index of the word in a thread's record that points to the goroutine on that thread.
	current uintptr
}

// testfenceWord reads a word of one of the runtime's records, which never move.
//
//go:norace
//go:nocheckptr
func testfenceWord(record, index uintptr) uintptr {
	return *(*uintptr)(testfenceUnsafe.Pointer(record + index*testfenceUnsafe.Sizeof(index)))
}

// testfenceIndexOf finds a field of a record by its value.
func testfenceIndexOf(record, limit uintptr, isWanted func(value uintptr) bool) uintptr {
	for index := uintptr(0); index < limit; index++ {
		if isWanted(testfenceWord(record, index)) {
			return index
		}
	}
	panic("the runtime's records have an unknown layout")
}

// testfenceIsOwnGoroutine says whether a word, which may be no pointer at all, points to the caller's record.
func testfenceIsOwnGoroutine(record uintptr) (isOwn bool) {
	if record < 1<<16 || record%4 != 0 {
		return false
	}
	defer func() { recover() }()
	if testfenceWord(record, testfenceThread) != testfenceOwnThread() {
		return false
	}
	// The thread's own goroutines, for scheduling and for signals, point to it too.
	low, high := testfenceWord(record, testfenceStackLow), testfenceWord(record, testfenceStackHigh)
	local := uintptr(testfenceUnsafe.Pointer(&record))
	return low <= local && local < high
}

// own returns the address of the calling goroutine's record.
func (tracker *testfenceGoroutines) own() uintptr {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return testfenceWord(testfenceOwnThread(), tracker.current)
}

// Learns the layout of the runtime's records, and tells the controller. During init a goroutine keeps to the
// main thread, whose id is the process's.
func init() {
	if runtime.GOOS != "linux" {
		return
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer testfenceSetLabel(testfenceGetLabel())
	defer func() {
		if cause := recover(); cause != nil {
			testfenceSay(fmt.Sprint("error/go test: goroutines can't be followed: ", cause))
		}
	}()
	label, thread := testfenceNewLabel(), testfenceOwnThread()
	testfenceSetLabel(label)
	tracker := &testfenceGoroutines{current: testfenceIndexOf(thread, 64, testfenceIsOwnGoroutine)}
	labelIndex := testfenceIndexOf(tracker.own(), 80, func(value uintptr) bool { return value == uintptr(label) })
	idIndex := testfenceIndexOf(thread, 16, func(value uintptr) bool { return value == uintptr(os.Getpid()) })
	testfenceSay(fmt.Sprintf("goroutines/%x %x %x %x %x", thread, tracker.own(), labelIndex, testfenceThread, idIndex))
	testfenceTracking = tracker
}

func (tracker *testfenceGoroutines) begin(message, key, outer string) func() {
	previous, label := testfenceGetLabel(), testfenceNewLabel()
	testfenceSetLabel(label)
	// Not fmt, whose pool of buffers would order the tests in the race detector's eyes.
	hex := func(address uintptr) string { return strconv.FormatUint(uint64(address), 16) }
	testfenceSay("goroutine/" + hex(tracker.own()) + " " + hex(uintptr(label)) + "/" + message)
	return func() {
		testfenceSetLabel(previous)
		// No other label may get this address while the controller takes it for this test's.
		runtime.KeepAlive(label)
	}
}

func (*testfenceGoroutines) paused(key string) {}

func (*testfenceGoroutines) resumed(key string) {
	testfenceSay("goroutine-resumes/" + key)
}
