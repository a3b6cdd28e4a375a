// A small part of the quick test, with which a Go program gives its own plain file calls a pass. testfence appends
// what follows the package clause to the file that has the system calls' wrappers.
//
// It clears only a tidy path, with no symlink in it, below a place that the table allows without any condition,
// such as a temp directory. Every other call has no pass, and so goes to the kernel lane. policy/src/table.rs
// describes the table, and policy/src/syscall.rs the pass.
//
// Nothing here may allocate, since tests count allocations, or show to the race detector. And each function has a link
// name, and there is no type or variable, so that the package's other symbols keep their numbers.
// runners/go/file_calls.rs says why.

package syscall

const (
	// Offsets in the table's file. Those that the nodes hold count from the header.
	testfenceStopped   = 0
	testfenceRemounted = 4
	testfenceHeader    = 16
	testfencePassKey   = testfenceHeader + 8
	testfenceNodes     = testfenceHeader + 16
	testfenceNodeLen   = 16
	// HOLDS_LIVE, the one mark that says nothing about a name that has no node of its own.
	testfenceHoldsLive = 1 << 2

	// A longer path goes to the kernel lane.
	testfencePathLen    = 512
	testfenceNoTable    = 1
	testfenceOpenat2    = 437
	testfenceNoSymlinks = 4
)

// testfenceTableSlot is in assembly. It holds the table's address, testfenceNoTable, or zero at first.
//
//go:linkname testfenceTableSlot testfence.tableSlot
func testfenceTableSlot() *uintptr

// testfencePass returns the sixth argument for an openat, a mkdirat or an unlinkat: a pass, or zero if it is not plain.
//
//go:linkname testfencePass
//go:norace
func testfencePass(trap uintptr, dir int, path *byte, flags int) uintptr {
	isOpen := trap == SYS_OPENAT
	if isOpen && flags&(O_WRONLY|O_RDWR|O_CREAT|O_TRUNC) == 0 {
		return 0
	}
	table := *testfenceTableSlot()
	if table == 0 {
		// Goroutines that race here each keep a mapping of the same file, which costs only address space.
		table = testfenceMapTable()
		*testfenceTableSlot() = table
	}
	if table == testfenceNoTable || !testfenceIsPlain(table, dir, path, isOpen) {
		return 0
	}
	return testfencePassFor(table, trap, dir, path)
}

//go:linkname testfenceMapTable
//go:norace
func testfenceMapTable() uintptr {
	var message [32]byte
	copy(message[:], "/dev/null/testfence/table/")
	file, _, errno := Syscall6(SYS_OPENAT, 0, uintptr(unsafe.Pointer(&message)), O_RDWR|O_CLOEXEC, 0, 0, 0)
	if errno != 0 {
		return testfenceNoTable
	}
	const fromTheEnd = 2
	size, _, _ := Syscall6(SYS_LSEEK, file, 0, fromTheEnd, 0, 0, 0)
	table, _, errno := Syscall6(SYS_MMAP, 0, size, PROT_READ, MAP_SHARED, file, 0)
	Syscall6(SYS_CLOSE, file, 0, 0, 0, 0, 0)
	// An outer run may be of another release.
	if errno != 0 || string(testfenceBytes(table, testfenceHeader, 4)) != "tf01" {
		return testfenceNoTable
	}
	return table
}

//go:linkname testfencePassFor
//go:norace
func testfencePassFor(table, trap uintptr, dir int, path *byte) uintptr {
	mixed := uint32(uintptr(unsafe.Pointer(path)))*0x9e3779b1 ^ uint32(dir)
	return uintptr(mixed*0x85ebca6b^uint32(trap)^testfenceWord(table, testfencePassKey)) << 32
}

//go:linkname testfenceIsPlain
//go:norace
//go:nocheckptr
func testfenceIsPlain(table uintptr, dir int, path *byte, followsLast bool) bool {
	if testfenceWord(table, testfenceStopped) != 0 || testfenceWord(table, testfenceRemounted) != 0 {
		return false
	}
	var whole [testfencePathLen]byte
	start := 0
	if *path != '/' {
		if start = testfenceNameDirectory(dir, whole[:]); start == 0 {
			return false
		}
	}
	end, lastName := start, start
	for next := path; *next != 0; next = (*byte)(unsafe.Add(unsafe.Pointer(next), 1)) {
		if end >= len(whole)-1 {
			return false
		}
		whole[end] = *next
		if end++; *next == '/' {
			lastName = end
		}
	}
	if !testfenceAllows(table, whole[:end]) {
		return false
	}
	if !followsLast {
		end = lastName
	}
	whole[end] = 0
	return end == start || testfenceHasNoSymlink(table, dir, &whole[start])
}

// testfenceNameDirectory writes the real path of a descriptor or of the working directory, with a slash after it.
// It returns the length, or zero if there is no such path.
//
//go:linkname testfenceNameDirectory
//go:norace
func testfenceNameDirectory(dir int, path []byte) int {
	var link [48]byte
	if dir == _AT_FDCWD {
		copy(link[:], "/proc/thread-self/cwd")
	} else if dir >= 0 {
		last := copy(link[:], "/proc/thread-self/fd/")
		for rest := dir / 10; rest > 0; rest /= 10 {
			last++
		}
		for rest := dir; link[last] == 0; rest, last = rest/10, last-1 {
			link[last] = '0' + byte(rest%10)
		}
	}
	length, _, errno := Syscall6(SYS_READLINKAT,
		^uintptr(0), uintptr(unsafe.Pointer(&link)), uintptr(unsafe.Pointer(&path[0])), uintptr(len(path)), 0, 0)
	end := int(length)
	if errno != 0 || end >= len(path)-1 || path[0] != '/' {
		return 0
	}
	const deleted = " (deleted)"
	if end > len(deleted) && string(path[end-len(deleted):end]) == deleted {
		return 0
	}
	path[end] = '/'
	return end + 1
}

// testfenceHasNoSymlink probes with an open that always fails, after the kernel has walked the whole path.
//
//go:linkname testfenceHasNoSymlink
//go:norace
func testfenceHasNoSymlink(table uintptr, dir int, path *byte) bool {
	var how [3]uint64
	how[0], how[2] = O_WRONLY|O_DIRECTORY, testfenceNoSymlinks
	pass := testfencePassFor(table, testfenceOpenat2, dir, path)
	_, _, errno := Syscall6(testfenceOpenat2,
		uintptr(dir), uintptr(unsafe.Pointer(path)), uintptr(unsafe.Pointer(&how)), unsafe.Sizeof(how), 0, pass)
	return errno == EISDIR || errno == ENOTDIR || errno == ENOENT
}

// testfenceAllows looks up an absolute path. One that has a node of its own is never plain here, nor is an adapter's
// message.
//
//go:linkname testfenceAllows
//go:norace
func testfenceAllows(table uintptr, path []byte) bool {
	const messages = "/dev/null/"
	if len(path) > len(messages) && string(path[:len(messages)]) == messages {
		return false
	}
	node, isBelowNode := uint32(testfenceNodes), false
	for start, end := 1, 1; start <= len(path); start = end + 1 {
		for end = start; end < len(path) && path[end] != '/'; {
			end++
		}
		name := path[start:end]
		if len(name) == 0 || string(name) == "." || string(name) == ".." {
			return false
		}
		if isBelowNode {
			continue
		}
		if child := testfenceChild(table, node, name); child != 0 {
			node = child
		} else {
			isBelowNode = true
		}
	}
	return isBelowNode && uint8(testfenceWord(table, node+4))&^testfenceHoldsLive == 0
}

// testfenceChild returns the offset of a node's child, or zero if it has none of that name.
//
//go:linkname testfenceChild
//go:norace
func testfenceChild(table uintptr, node uint32, name []byte) uint32 {
	low := testfenceWord(table, node+8)
	for high := low + testfenceWord(table, node+12); low < high; {
		middle := (low + high) / 2
		child := testfenceNodes + middle*testfenceNodeLen
		found := testfenceBytes(table, testfenceHeader+testfenceWord(table, child), testfenceWord(table, child+4)>>8)
		switch {
		case string(found) == string(name):
			return child
		case string(found) < string(name):
			low = middle + 1
		default:
			high = middle
		}
	}
	return 0
}

//go:linkname testfenceBytes
//go:norace
//go:nocheckptr
func testfenceBytes(table uintptr, offset, length uint32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(table+uintptr(offset))), length)
}

//go:linkname testfenceWord
//go:norace
//go:nocheckptr
func testfenceWord(table uintptr, offset uint32) uint32 {
	return *(*uint32)(unsafe.Pointer(table + uintptr(offset)))
}
