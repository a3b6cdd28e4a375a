/* floor COMMAND...
 *
 * The least that a kernel lane costs on this machine. seccomp hands over each open for writing and
 * each unlink; one thread reads the path, probes it for symlinks and lets the call go on. With
 * -DBLIND it does neither, which leaves only the round trip. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef SYS_unlink
#define UNLINK SYS_unlink
#define PATH_OF(call) (call).args[(call).nr == SYS_openat]
#else
#define UNLINK SYS_unlinkat
#define PATH_OF(call) (call).args[1]
#endif

/* Newer than Debian 12's headers. */
#define SET_FLAGS SECCOMP_IOW(4, __u64)
#define WAKE_ON_SAME_CORE 1

static int listener;
static sem_t installed;

static void *serve(void *unused) {
    sem_wait(&installed);
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
#ifndef BLIND
        char path[256];
        struct iovec here = {path, sizeof path}, there = {(void *)PATH_OF(call.data), sizeof path};
        struct open_how how = {.flags = O_WRONLY | O_DIRECTORY, .resolve = RESOLVE_NO_SYMLINKS};
        process_vm_readv(call.pid, &here, 1, &there, 1, 0);
        syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
#endif
        struct seccomp_notif_resp go_on = {call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &go_on);
    }
}

int main(int argc, char **argv) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, UNLINK, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET, O_WRONLY | O_RDWR | O_CREAT, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    int flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW, status = 1;

    /* Started first, so that it is not under the filter. */
    pthread_t server;
    sem_init(&installed, 0, 0);
    pthread_create(&server, NULL, serve, NULL);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    if (listener < 0) {
        perror("seccomp");
        return 1;
    }
    ioctl(listener, SET_FLAGS, WAKE_ON_SAME_CORE);
    sem_post(&installed);

    if (fork() == 0) {
        execvp(argv[1], argv + 1);
        _exit(127);
    }
    wait(&status);
    return status != 0;
}
