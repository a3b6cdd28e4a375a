/* loads LOAD DIRECTORY CALLS PROCESSES [COMMAND...]
 *
 * Makes CALLS calls in each process, and prints the seconds of wall time that they took, which
 * leaves out the start-up of whatever wraps this program. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void must(int succeeded, const char *what) {
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static void reap(void) {
    int status;
    must(wait(&status) > 0 && status == 0, "a child");
}

static void open_to_read(const char *path) {
    int file = open(path, O_RDONLY);
    must(file >= 0 && close(file) == 0, path);
}

static void write_and_unlink(const char *path) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    must(file >= 0 && write(file, "x", 1) == 1 && close(file) == 0 && unlink(path) == 0, path);
}

static void fork_and_exec(const char *path) {
    if (fork() == 0) {
        execl(path, "true", (char *)NULL);
        _exit(1);
    }
    reap();
}

static char **command;

static void start_command(const char *unused) {
    if (fork() == 0) {
        execv(command[0], command);
        _exit(1);
    }
    reap();
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    must(argc >= 5, "usage: loads open|write|exec|start DIRECTORY CALLS PROCESSES [COMMAND...]");
    command = argv + 5;
    const char *load = argv[1], *directory = argv[2];
    long calls = atol(argv[3]), processes = atol(argv[4]);

    double start = now();
    for (long process = 0; process < processes; process++) {
        if (fork() != 0)
            continue;
        char path[4096];
        void (*call)(const char *) = fork_and_exec;
        strcpy(path, "/bin/true");
        if (strcmp(load, "open") == 0) {
            call = open_to_read;
            snprintf(path, sizeof path, "%s/file", directory);
        } else if (strcmp(load, "start") == 0) {
            call = start_command;
        } else if (strcmp(load, "write") == 0) {
            call = write_and_unlink;
            snprintf(path, sizeof path, "%s/%ld", directory, process);
            mkdir(path, 0755);
            strcat(path, "/file");
        }
        for (long made = 0; made < calls; made++)
            call(path);
        _exit(0);
    }
    for (long process = 0; process < processes; process++)
        reap();
    printf("%f\n", now() - start);
}
