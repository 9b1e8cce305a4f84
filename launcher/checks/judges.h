/* The checks themselves, for the table in checks.c. Each is pure. */
#pragma once

#include "launcher/checks/inquiry.h"

typedef void HostJudge(const Inquiry *inquiry, const Member *member);
typedef void FleetJudge(const Inquiry *inquiry);

/* net.c and names.c */
HostJudge judge_duplicate, judge_nccl_interface, judge_error_counters;
FleetJudge judge_mtu, judge_packets, judge_link_speed, judge_port_range, judge_clocks, judge_names;

/* rdma.c */
HostJudge judge_rdma_access, judge_locked_memory, judge_flaps, judge_gpudirect;
FleetJudge judge_rdma_ports, judge_rdma_speed;

/* job.c, mpi.c and frameworks.c */
HostJudge judge_workdir, judge_program, judge_script, judge_libraries, judge_required_paths;
FleetJudge judge_script_copies, judge_sources;
HostJudge judge_mpi_daemon, judge_mpi_hostname, judge_mpi_program;
FleetJudge judge_mpi_versions, judge_mpi_options;
HostJudge judge_imports, judge_horovod_build, judge_framework_gpus;
FleetJudge judge_versions;

/* image.c */
HostJudge judge_image_cuda;
FleetJudge judge_image_copies;

/* host.c and leftovers.c */
HostJudge judge_shm, judge_disks, judge_open_files, judge_memory, judge_leftovers;
FleetJudge judge_systems;

/* gpu_driver.c, gpu_use.c, gpu_faults.c and gpu_links.c */
HostJudge judge_driver, judge_cuda, judge_allreduce;
FleetJudge judge_driver_versions, judge_models;
HostJudge judge_gpu_count, judge_busy_gpus, judge_free_vram, judge_mig;
FleetJudge judge_missing_gpus, judge_shared_gpus;
HostJudge judge_ecc, judge_remaps, judge_xids, judge_throttling;
HostJudge judge_pcie, judge_nvlinks, judge_fabric;
