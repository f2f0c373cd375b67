/*
 * stored_request.h
 *	  What a booking's stored request asks of wherever the booking goes later.
 *
 * stored_request_of() writes it, and everything that changes a booking reads it here.
 */
#ifndef RESCHED_TABLES_BUILTIN_STORED_REQUEST_H
#define RESCHED_TABLES_BUILTIN_STORED_REQUEST_H

#include "algo/gpu/gpu.h"

/* The keys that record the settings in force rather than an argument.  A retry may differ in them. */
#define REQUEST_GPU_BIND "gpu_bind"
#define REQUEST_AFFINITY_REQUIRED "gpu_affinity_required"

/* All zeros, with null labels, for a booking that book() did not make. */
typedef struct StoredRequest
{
	NullableDatum labels;
	bool keeps_instance; /* it was named, or the booking is one of several parts */
	bool keeps_cluster;
	int gpus;
	bool pin_cpus;
	const char *policy;
	const char *strategy;
	const char *gpu_strategy;
	Affinity affinity;
} StoredRequest;

/* Anyone who may write the row can write the column, so a value of the wrong type counts as absent. */
extern StoredRequest stored_request_read(NullableDatum cell);

#endif
