// testfence appends what follows the package clause to at.go in internal/syscall/unix.

package unix

//go:linkname testfencePassOnLinux syscall.testfencePass
func testfencePassOnLinux(trap uintptr, dir int, path *byte, flags int) uintptr

//go:linkname testfencePass
func testfencePass(trap uintptr, dir int, path *byte, flags int) uintptr {
	// This file is also built for other platforms, as under GOARCH=386, where that function does not exist. It does
	// not import runtime, so these constants tell Linux's amd64 and arm64 from the rest.
	if openatTrap == 257 || openatTrap == 56 && syscall.O_DIRECTORY == 0x4000 {
		return testfencePassOnLinux(trap, dir, path, flags)
	}
	return 0
}
