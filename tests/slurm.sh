#!/usr/bin/env bash
# Tests `mj2 slurm` on a one-node cluster of its own, on loopback, which it starts and stops.
# It needs root, ffmpeg, and Debian's slurm-wlm and munge.
# usage: tests/slurm.sh [PROGRAM]    The program must have the emulator, as `cargo test` builds it.
set -euo pipefail
mj2=$(readlink -f "${1:-target/debug/mj2}")
work=$(mktemp -d)
# Before anything else, so that no command can reach another cluster.
export SLURM_CONF=$work/slurm.conf
daemons=()
stop() {
  timeout 5 scancel --me 2>/dev/null || true
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$work"
}
trap stop EXIT
fail() {
  echo "FAILED: $*" >&2
  find "$work" -name '*.log' -exec tail -n 8 {} + >&2
  exit 1
}
await() { # what, command...
  for _ in $(seq 1200); do
    "${@:2}" 2>/dev/null && return
    sleep 0.2
  done
  fail "waited in vain for $1"
}

cd "$work"
chmod 755 .
mkdir state spool 'my tapes'
port=$((20000 + RANDOM % 10000))
cat >slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket,cred_expire=5
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MailProg=/bin/true
KillWait=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES State=UP
CONF
(umask 077 && head -c 128 /dev/urandom >munge.key)
munged -F -f --socket="$work/munge.socket" --key-file=munge.key --pid-file=munge.pid --seed-file=munge.seed 2>munge.log &
daemons+=($!)
await munge test -S munge.socket
slurmctld -D 2>slurmctld.log &
daemons+=($!)
slurmd -D -N localhost 2>slurmd.log &
daemons+=($!)
is_idle() { [ "$(sinfo -h -o %t)" = idle ]; }
await "the node" is_idle

clip() { ffmpeg -v error -f lavfi -i testsrc2=s=96x64 -f lavfi -i sine -t "$1" -c:v libx264 -g 10 "$2"; }
clip 16 'my tapes/a long one.mp4'
clip 1 "my tapes/short;\$x.mkv"
"$mj2" encode -q 'my tapes'/* -o single/
# The emulator is slow enough for a part to be killed on its way.
"$mj2" slurm 'my tapes' -o cluster/ --parts 2 -- --backend emulator --batch 2 | tee submitted
array=$(sed -n '1s/.* in job \([0-9]*\),.*/\1/p' submitted)
is_under_way() { [ "$(cat cluster/a*/2.mj2.journal | wc -l)" -gt 10 ]; }
await "part 2" is_under_way
# The second name keeps the log when the join removes the folder.
ln cluster/a*/2.log killed.log
scontrol requeue "${array}_2"
is_waiting() { [ "$(squeue -h -j "${array}_2" -o %T)" = PENDING ]; }
await "the requeue" is_waiting
scontrol update "JobId=${array}_2" StartTime=now
is_empty() { [ -z "$(squeue -h)" ]; }
await "the jobs" is_empty

grep 'resumed after' killed.log || fail "the requeued part did not resume"
[ "$(ls cluster)" = "$(ls single)" ] || fail "the output folder holds: $(ls cluster)"
contents() { ffmpeg -v error -i "$1" -map 0:v -c copy -f framemd5 - && ffmpeg -v error -i "$1" -map 0:a -c copy -f md5 -; }
for file in single/*; do
  single=$(contents "$file")
  [ "$single" = "$(contents "cluster/${file#single/}")" ] || fail "$file differs"
done
echo passed
