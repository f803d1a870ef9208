#!/bin/bash
# A whole sweep as one SLURM job, on the cores or GPUs of one node. With infogap's environment active:
#
#     sbatch scripts/sweep.sbatch experiment=demo
#     sbatch --gpus=2 scripts/sweep.sbatch experiment=paper_mnist
#     sbatch --cpus-per-task=32 --time=4:00:00 scripts/sweep.sbatch lambda=log:1e-5:1:11 seed=0,1,2
#
# The results go to outputs/slurm-<job number>. A requeued job keeps its number, and so resumes.
#SBATCH --job-name=infogap
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Not every cluster confines a job to its cores.
export LOKY_MAX_CPU_COUNT=$SLURM_CPUS_ON_NODE
# Nor to its GPUs. Without a grant, this came from the submitting shell, and the sweep takes no GPU.
[ -n "${SLURM_JOB_GPUS:-}" ] || unset CUDA_VISIBLE_DEVICES

python -m infogap.run -m "$@" &
sweep=$!

# Near the time limit, go back to the queue.
trap 'scontrol requeue "$SLURM_JOB_ID"' USR1
# SLURM's SIGTERM reaches the sweep too. It would be killed before it has saved if we left first.
trap : TERM

while kill -0 "$sweep" 2>/dev/null; do
    wait "$sweep"
done
wait "$sweep"
