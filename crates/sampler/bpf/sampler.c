// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reports the CPU time that the scheduler has already counted for each thread: for the living in one sweep for each
// sample, and for any that ends or changes its cgroup as it does so. Nothing runs on a context switch.
//
// The kernel lends its tracing helpers only to programs under a licence that is compatible with its own.

#include "kernel.h"

char LICENSE[] SECTION("license") = "Dual MIT/GPL";

// Keep `enum kind` and the structs in step with src/ebpf/record.rs.
enum kind { RUNNING = 1, EXITED = 2, END_OF_SWEEP = 3, LEFT = 4, ENTERED = 5 };

// Thread ids are reused, and swapped by exec, so a thread is known by its address and start time.
struct runtime {
    u64 task;
    u64 started;
    u64 cpu_ns;
};

struct thread {
    struct runtime runtime;
    u64 process_started;
    u64 ended_threads_ns;
    u64 cgroup;
    u32 pid;
    u32 kind;
    u64 command[2];
};

#define MAX_NAME 256
#define MAX_DEPTH 24

// A cgroup's name and then its ancestors', each ending in a zero. An empty name ends the list.
struct names {
    char text[1024];
};

struct {
    MAP_NUMBER(type, MAP_RING);
    MAP_NUMBER(max_entries, 4096); // The loader sizes it for the machine.
} exits SECTION(".maps");

struct {
    MAP_NUMBER(type, MAP_ARRAY);
    MAP_NUMBER(max_entries, 1);
    MAP_TYPE(key, u32);
    MAP_TYPE(value, u64);
} lost SECTION(".maps");

// Names are taken here because a short-lived cgroup is gone before user space could look. User space deletes them.
struct {
    MAP_NUMBER(type, MAP_HASH);
    MAP_NUMBER(map_flags, MAP_NO_PREALLOCATION);
    MAP_NUMBER(max_entries, 1); // The loader sizes it.
    MAP_TYPE(key, u64);
    MAP_TYPE(value, struct names);
} cgroup_names SECTION(".maps");

// Names do not fit on the stack. One program can preempt another, so each has its own slot.
enum slot { SWEEP_SLOT, EXIT_SLOT, MOVE_SLOT, SLOTS };

struct {
    MAP_NUMBER(type, MAP_PER_CPU_ARRAY);
    MAP_NUMBER(max_entries, SLOTS);
    MAP_TYPE(key, u32);
    MAP_TYPE(value, struct names);
} scratch SECTION(".maps");

// The PID namespace of the process that sweeps. Threads outside it are not reported.
void *our_namespace;
u32 our_level;
// Only the first sweep needs the time of the threads that ended before it.
u32 has_swept;

INLINE struct upid pid_at_level(struct pid *pid, u32 level)
{
    struct upid number = {};
    read_kernel(&number, sizeof number, (char *)pid + OFFSET_OF(pid->numbers) + level * sizeof number);
    return number;
}

INLINE void learn_our_namespace(void)
{
    struct task_struct *reader = (void *)current_task();
    struct pid *pid = 0;
    u32 level = 0;
    read_kernel(&pid, sizeof pid, &reader->thread_pid);
    read_kernel(&level, sizeof level, &pid->level);
    our_level = level;
    our_namespace = pid_at_level(pid, level).ns;
}

// Zero for a process that we cannot see, or that is reaped already.
INLINE u32 visible_pid(struct task_struct *task)
{
    struct pid *pid = task->group_leader->thread_pid;
    if (!pid || pid->level < our_level)
        return 0;
    struct upid number = pid_at_level(pid, our_level);
    return number.ns == our_namespace ? number.nr : 0;
}

// Where cpuacct is mounted as cgroup v1, that is the tree in which containers are placed.
INLINE struct cgroup *cgroup_of(struct task_struct *task)
{
    struct css_set *set = task->cgroups;
    if (KERNEL_ENUM(enum cgroup_subsys_id, cpuacct_cgrp_id, ENUM_EXISTS)) {
        struct cgroup *v1 = set->subsys[KERNEL_ENUM(enum cgroup_subsys_id, cpuacct_cgrp_id, ENUM_VALUE)]->cgroup;
        if (v1->root->hierarchy_id)
            return v1;
    }
    return set->dfl_cgrp;
}

INLINE void count_loss(void)
{
    u32 only = 0;
    u64 *count = map_lookup(&lost, &only);
    if (count)
        __sync_fetch_and_add(count, 1);
}

INLINE void remember_names(struct cgroup *cgroup, u64 id, u32 slot)
{
    if (map_lookup(&cgroup_names, &id))
        return;
    struct names *names = map_lookup(&scratch, &slot);
    if (!names)
        return;
    u64 used = 0;
    names->text[0] = 0;
    for (int depth = 0; depth < MAX_DEPTH && used < sizeof names->text - MAX_NAME; depth++) {
        struct cgroup_subsys_state *parent = cgroup->self.parent;
        if (!parent)
            break;
        long length = read_kernel_string(names->text + used, MAX_NAME, cgroup->kn->name);
        if (length <= 0 || length > MAX_NAME)
            break;
        used += length;
        names->text[used] = 0;
        cgroup = parent->cgroup;
    }
    int error = map_update(&cgroup_names, &id, names, UPDATE_IF_ABSENT);
    if (error && error != -EXISTS)
        count_loss();
}

INLINE struct runtime runtime_of(struct task_struct *task)
{
    return (struct runtime){ .task = (u64)task, .started = task->start_time, .cpu_ns = task->se.sum_exec_runtime };
}

// All but the pid. It calls no helper, so its loads, most of which miss the cache, are under way together.
INLINE void describe(struct thread *thread, struct task_struct *task, struct cgroup *cgroup, enum kind kind)
{
    struct task_struct *leader = task->group_leader;
    const u64 *command = (const u64 *)&leader->comm;

    thread->runtime = runtime_of(task);
    thread->process_started = leader->start_time;
    thread->ended_threads_ns = !has_swept && task == leader ? task->signal->sum_sched_runtime : 0;
    thread->kind = kind;
    thread->command[0] = command[0];
    thread->command[1] = command[1];
    // Each tree numbers its cgroups from 1.
    thread->cgroup = cgroup->kn->id ^ (u64)cgroup->root->hierarchy_id << 56;
}

INLINE void *reserve(u64 size)
{
    void *record = ring_reserve(&exits, size, 0);
    if (!record)
        count_loss();
    return record;
}

// The reader sleeps until its next sample unless the ring is filling up.
INLINE void submit(void *record)
{
    int filling = ring_query(&exits, RING_USED_BYTES) > ring_query(&exits, RING_SIZE) / 4;
    ring_submit(record, filling ? RING_FORCE_WAKEUP : RING_NO_WAKEUP);
}

INLINE void report(struct task_struct *task, struct cgroup *cgroup, enum kind kind, enum slot slot)
{
    u32 pid = visible_pid(task);
    struct thread *thread = pid ? reserve(sizeof *thread) : 0;
    if (thread) {
        describe(thread, task, cgroup, kind);
        thread->pid = pid;
        remember_names(cgroup, thread->cgroup, slot);
        submit(thread);
    }
}

SECTION("iter/task")
int sweep(struct task_iterator *iterator)
{
    struct task_struct *task = iterator->task;
    struct thread thread = {};
    if (!our_namespace)
        learn_our_namespace();
    if (task) {
        struct cgroup *cgroup = cgroup_of(task);
        describe(&thread, task, cgroup, task->exit_state ? EXITED : RUNNING);
        thread.pid = visible_pid(task);
        if (!thread.pid)
            return 0;
        remember_names(cgroup, thread.cgroup, SWEEP_SLOT);
    } else {
        // The reader's own clock may be shifted by a time namespace.
        thread.runtime.started = monotonic_ns();
        thread.kind = END_OF_SWEEP;
        has_swept = 1;
    }
    iterator_write(iterator->meta->file, &thread, sizeof thread);
    return 0;
}

// The last moment at which a thread still has its process and its cgroup.
SECTION("tp_btf/sched_process_exit")
int thread_exits(u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    report(task, cgroup_of(task), EXITED, EXIT_SLOT);
    return 0;
}

// It has moved already. Where it came from matters only if it is too young to be known, and then that is its parent's.
SECTION("tp_btf/cgroup_attach_task")
int thread_moved(u64 *arguments)
{
    struct task_struct *task = (void *)arguments[2];
    struct cgroup *cgroup = cgroup_of(task);
    if ((u64)cgroup == arguments[0]) {
        report(task, cgroup_of(task->real_parent), LEFT, MOVE_SLOT);
        report(task, cgroup, ENTERED, MOVE_SLOT);
    }
    return 0;
}

// Only now is its time final. Giving back memory and files is much of what a short process costs.
SECTION("tp_btf/sched_process_free")
int thread_is_freed(u64 *arguments)
{
    struct runtime *runtime = reserve(sizeof *runtime);
    if (runtime) {
        *runtime = runtime_of((void *)arguments[0]);
        submit(runtime);
    }
    return 0;
}
