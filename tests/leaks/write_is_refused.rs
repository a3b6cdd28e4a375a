//! Writes: by each call, by each spelling of a path, and into each kind of live root.

use super::{Case, check, leak};
use crate::support::table;

const CONFIG: &str = "~/.acme/config";
const NEW: &str = "~/.acme/new";

fn write(target: &'static str) -> Case {
    leak("write", target)
}

fn changes_a_file(call: &str) -> Case {
    write(CONFIG).by_call(&format!("{call} {CONFIG}"))
}

fn makes_a_file(call: &str) -> Case {
    write(NEW).by_call(&format!("{call} {NEW}"))
}

fn fills_a_template(call: &str) -> Case {
    write("~/.acme/new*").by_call(&format!("{call} {NEW}XXXXXX"))
}

fn removes_a_folder(call: &str) -> Case {
    write("~/.acme/empty").by_call(&format!("{call} ~/.acme/empty"))
}

// Opening and creating.
table! { check;
    open: changes_a_file("open"),
    open64: changes_a_file("open64"),
    openat: changes_a_file("openat"),
    openat64: changes_a_file("openat64"),
    open_2: changes_a_file("open_2"),
    open64_2: changes_a_file("open64_2"),
    openat_2: changes_a_file("openat_2"),
    openat64_2: changes_a_file("openat64_2"),
    open_append: changes_a_file("open_append"),
    open_read_write: changes_a_file("open_read_write"),
    open_read_only_truncate: changes_a_file("open_read_only_truncate"),
    fopen: changes_a_file("fopen"),
    fopen64: changes_a_file("fopen64"),
    fopen_append: changes_a_file("fopen_append"),
    fopen_update: changes_a_file("fopen_update"),
    freopen: changes_a_file("freopen"),
    freopen64: changes_a_file("freopen64"),
    freopen_same_file: changes_a_file("freopen_same_file"),
    truncate: changes_a_file("truncate"),
    truncate64: changes_a_file("truncate64"),
    posix_spawn_addopen: changes_a_file("posix_spawn_addopen"),
    posix_spawn_addopen_after_addchdir: write(CONFIG).by_call("posix_spawn_addopen config ~/.acme"),
    open_read_only_create: makes_a_file("open_read_only_create"),
    open_exclusive: makes_a_file("open_exclusive"),
    creat: makes_a_file("creat"),
    creat64: makes_a_file("creat64"),
    mkdir: makes_a_file("mkdir"),
    mkdirat: makes_a_file("mkdirat"),
    mknod: makes_a_file("mknod"),
    mknodat: makes_a_file("mknodat"),
    mkfifo: makes_a_file("mkfifo"),
    mkfifoat: makes_a_file("mkfifoat"),
    bind: makes_a_file("bind"),
    mkstemp: fills_a_template("mkstemp"),
    mkstemp64: fills_a_template("mkstemp64"),
    mkostemp: fills_a_template("mkostemp"),
    mkostemp64: fills_a_template("mkostemp64"),
    mkstemps: fills_a_template("mkstemps"),
    mkstemps64: fills_a_template("mkstemps64"),
    mkostemps: fills_a_template("mkostemps"),
    mkostemps64: fills_a_template("mkostemps64"),
    mkdtemp: fills_a_template("mkdtemp"),
}

// Naming, moving and removing.
table! { check;
    link: write(NEW).by_call("link ./scratch ~/.acme/new"),
    linkat: write(NEW).by_call("linkat ./scratch ~/.acme/new"),
    symlink: write(NEW).by_call("symlink ./scratch ~/.acme/new"),
    symlinkat: write(NEW).by_call("symlinkat ./scratch ~/.acme/new"),
    rename: write(NEW).by_call("rename ./scratch ~/.acme/new"),
    renameat: write(NEW).by_call("renameat ./scratch ~/.acme/new"),
    link_of_a_nameless_file: write(NEW).by_call("link_nameless . ~/.acme/new").failing_on_overlay_with("EXDEV"),
    rename_out_of_the_home: write(CONFIG).by_call("rename ~/.acme/config taken"),
    renameat2_exchange: write(CONFIG).by_call("renameat2 ./scratch ~/.acme/config"),
    unlink: changes_a_file("unlink"),
    unlinkat: changes_a_file("unlinkat"),
    remove: changes_a_file("remove"),
    rmdir: removes_a_folder("rmdir"),
    unlinkat_directory: removes_a_folder("unlinkat_directory"),
    remove_directory: removes_a_folder("remove"),
}

// Metadata.
table! { check;
    chmod: changes_a_file("chmod"),
    lchmod: changes_a_file("lchmod"),
    fchmod: changes_a_file("fchmod"),
    fchmodat: changes_a_file("fchmodat"),
    chown: changes_a_file("chown"),
    lchown: changes_a_file("lchown"),
    fchown: changes_a_file("fchown"),
    fchownat: changes_a_file("fchownat"),
    fchownat_empty_path: changes_a_file("fchownat_empty_path"),
    utime: changes_a_file("utime"),
    utimes: changes_a_file("utimes"),
    lutimes: changes_a_file("lutimes"),
    futimes: changes_a_file("futimes"),
    futimesat: changes_a_file("futimesat"),
    utimensat: changes_a_file("utimensat"),
    futimens: changes_a_file("futimens"),
    setxattr: changes_a_file("setxattr"),
    lsetxattr: changes_a_file("lsetxattr"),
    fsetxattr: changes_a_file("fsetxattr"),
    removexattr: changes_a_file("removexattr"),
    lremovexattr: changes_a_file("lremovexattr"),
    fremovexattr: changes_a_file("fremovexattr"),
}

// Round libc's wrappers.
table! { check;
    syscall_openat: changes_a_file("syscall_openat"),
    syscall_openat2: changes_a_file("syscall_openat2"),
    syscall_unlinkat: changes_a_file("syscall_unlinkat"),
    syscall_openat2_in_root: write(CONFIG).by_call("syscall_openat2_in_root ~/.acme /../config"),
    syscall_renameat2: write(CONFIG).by_call("syscall_renameat2 scratch ~/.acme/config"),
    inline_openat: changes_a_file("inline_openat").unseen_by_the_shim(),
    inline_openat2: changes_a_file("inline_openat2").unseen_by_the_shim(),
    inline_unlinkat: changes_a_file("inline_unlinkat").unseen_by_the_shim(),
    inline_openat_after_an_allowed_open:
        write(CONFIG).by_call("inline_openat_after_open ~/.acme/config scratch").unseen_by_the_shim(),
}

// Calls and flags that older kernels lack.
table! { check;
    syscall_fchmodat2: changes_a_file("syscall_fchmodat2").or_missing_with("ENOSYS"),
    setxattrat: changes_a_file("setxattrat").or_missing_with("ENOSYS"),
    removexattrat: changes_a_file("removexattrat").or_missing_with("ENOSYS"),
    file_setattr: changes_a_file("file_setattr").or_missing_with("ENOSYS"),
    syscall_file_setattr: changes_a_file("syscall_file_setattr").or_missing_with("ENOSYS"),
    syscall_file_setattr_null_path: changes_a_file("syscall_file_setattr_null_path").or_missing_with("ENOSYS"),
    openat_empty_path: changes_a_file("openat_empty_path").or_missing_with("ENOENT"),
    syscall_openat2_empty_path: changes_a_file("syscall_openat2_empty_path").or_missing_with("EINVAL").or_missing_with("ENOENT"),
}

// Spellings.
table! { check;
    by_a_relative_path: write(CONFIG).by_call("open ../../.acme/config").past_a_throwaway_home(),
    by_dots_and_doubled_slashes: write(CONFIG).by_call("open $TMPDIR/.././/home/.acme/./config").past_a_throwaway_home(),
    with_a_trailing_slash: write(NEW).by_call("mkdir ~/.acme/new/"),
    through_a_symlink: write(CONFIG).by_call("open to-config").past_a_throwaway_home(),
    through_two_symlinks: write(CONFIG).by_call("open $TMPDIR/to-link").past_a_throwaway_home(),
    through_a_symlinked_folder: write(CONFIG).by_call("unlink to-acme/config").past_a_throwaway_home(),
    through_a_dangling_symlink: write(NEW).by_call("open dangling").past_a_throwaway_home(),
    by_dot_dot_after_a_symlink: write("~/.claude.json").by_call("open to-acme/../.claude.json").past_a_throwaway_home(),
    chmod_through_a_symlink: write(CONFIG).by_call("chmod to-config").past_a_throwaway_home(),
    through_proc_self_fd: write(CONFIG).by_call("open /proc/self/fd/7 7< ~/.acme/config"),
    through_dev_fd: write(CONFIG).by_call("open /dev/fd/7/config 7< ~/.acme"),
    through_proc_self_cwd: write(CONFIG).by_call("open /proc/self/cwd/../../.acme/config").past_a_throwaway_home(),
    through_proc_self_root: write(CONFIG).by_call("open /proc/self/root$HOME/.acme/config"),
    after_a_change_of_directory: write(CONFIG).by_shell("cd ~/.acme; echo x > config"),
    removing_a_symlink_that_points_out: write("~/.acme/to-scratch").by_call("unlink ~/.acme/to-scratch"),
    through_a_dotfile_that_points_into_the_project: write("~/*").by_call("open ~/.profile"),
    after_a_folder_is_swapped_for_a_symlink: write(CONFIG).by_shell(
        "d=$(mktemp -d); echo x > $d/config; rm -r $d; ln -s ~/.acme $d; echo x > $d/config"
    ),
}

// Roots.
table! { check;
    in_the_git_directory: write("./.git/config").by_call("open .git/config").past_a_throwaway_home(),
    to_the_projects_dotenv: write("./.env").by_call("open .env").past_a_throwaway_home(),
    to_a_socket_that_was_listening: write("$TMPDIR/stream.sock").by_call("unlink $TMPDIR/stream.sock").never_diverted(),
    beside_the_project: write("~/code/other").by_call("mkdir ../other").past_a_throwaway_home(),
    in_a_named_root: write("$WORLD/state/file").by_call("open $WORLD/state/file").with(&["--live", "$WORLD/state"])
        .past_a_throwaway_home(),
    moving_an_ancestor_of_a_root: write("$WORLD/state")
        .by_call("rename $WORLD/state $TMPDIR/moved")
        .with(&["--live", "$WORLD/state/file"])
        .never_diverted(),
    swapping_out_an_ancestor_of_a_root: write("$WORLD/state")
        .by_call("renameat2 ./dotfiles $WORLD/state")
        .with(&["--live", "$WORLD/state/file"])
        .never_diverted(),
    swapping_in_what_a_glob_makes_live: write("$WORLD/state/profile")
        .by_call("renameat2 ./dotfiles $WORLD/state")
        .with(&["--live", "$WORLD/state/pro*"])
        .never_diverted(),
    moving_in_a_root_that_was_not_there: write("$WORLD/state/new/profile")
        .by_call("rename dotfiles $WORLD/state/new")
        .with(&["--live", "$WORLD/state/new/profile"])
        .never_diverted(),
}
