/*
 * gpu.h
 *	  Choosing the GPUs of one instance.
 */
#ifndef RESCHED_GPU_H
#define RESCHED_GPU_H

#include "algo/timeline/headroom.h"

#define MAX_GPUS_ASKED 4096

/* A GPU whose memory is not known is booked by share alone. */
#define MEMORY_UNKNOWN ((Amount) -1)

/* The levels of a topology, tightest first: core, link and socket. */
#define GPU_LEVELS 3

typedef struct Gpu
{
	int ordinal;
	const char *model;				/* or NULL */
	int numa;						/* -1 if none */
	const char *labels[GPU_LEVELS]; /* its group at each level, or NULL */
	bool healthy;
	Amount share; /* above 1 if it is oversold */
	Amount memory;
	int share_dimension;
	int memory_dimension; /* NO_DIMENSION if the memory is unknown */

	/* During the window that is being considered. */
	Amount free_share;
	Amount free_memory;
} Gpu;

typedef struct Gpus
{
	Gpu *items; /* by ordinal */
	int count;
	int allocated;
} Gpus;

typedef struct Models
{
	const char **names; /* best first; none means any, and NULL a GPU that has no model */
	int count;
	const Allocator *alloc; /* to be cancelled by, since the list may be of any length */
} Models;

/* Whether deviceAffinity must keep to as few groups as it could. */
typedef enum Affinity
{
	AFFINITY_AS_SET,
	AFFINITY_REQUIRED,
	AFFINITY_OPTIONAL
} Affinity;

typedef struct GpuRequest
{
	int count;	   /* 0 if no GPU is asked for */
	Amount share;  /* of each GPU; 0 for memory alone */
	Amount memory; /* on each GPU; 0 if it follows from the share */
	Models models;
	Affinity affinity;
	Resources keep; /* pins whose GPUs come first */
	bool must_keep; /* even if they do not fit */
} GpuRequest;

typedef enum GpuStatus
{
	GPUS_OK,
	GPUS_NOT_WHOLE, /* more than one GPU, but not a whole number of them */
	GPUS_UNEVEN,	/* the share does not divide among the GPUs */
	GPUS_TOO_MANY
} GpuStatus;

typedef struct GpuPick
{
	int ordinal;
	Amount share;
	Amount memory; /* MEMORY_UNKNOWN if the GPU's is */
} GpuPick;

static inline bool
dimension_is_of_gpu(const Dimensions *dimensions, int dimension)
{
	return dimension_class(dimensions, dimension) == CLASS_PIN && pin_is_of_gpu(dimension_name(dimensions, dimension));
}

/* Are they of one model, or both of none? */
static inline bool
gpus_are_alike(const Gpu *one, const Gpu *other)
{
	return one->model == NULL || other->model == NULL ? one->model == other->model
													  : strcmp(one->model, other->model) == 0;
}

/* NULL if there is none. */
extern const Gpu *gpus_find(const Gpus *gpus, int ordinal);

/* Spreads a demand's gpu and gpu_mem over "gpus" GPUs, or as few as possible if that is 0. */
extern GpuStatus gpu_request_split(GpuRequest *request, Amount gpu, Amount gpu_mem, int gpus);

/* Sets what is free on each GPU. */
extern void gpus_measure(Gpus *gpus, const Headroom *room);

/* The place of the GPU's model among those asked for, or -1. */
extern int gpu_model_rank(const Gpu *gpu, const Models *models);

/* Is one of them healthy, and of one of the models? */
extern bool gpus_have_model(const Gpus *gpus, const Models *models);

/* Do the pins that the request keeps name the GPU? */
extern bool gpu_is_kept(const Gpu *gpu, const GpuRequest *request);

/* What the request would take of the GPU. */
extern GpuPick gpu_charge(const Gpu *gpu, const GpuRequest *request);
extern bool gpu_fits(const Gpu *gpu, const GpuRequest *request);

/* How many times the request fits on the GPUs at once, up to "most". */
extern int gpus_count_copies(const Gpus *gpus, const GpuRequest *request, int most);

/* And on one of them, counting only what it would take of that one. */
extern int gpu_count_copies(const Gpu *gpu, const GpuRequest *request, int most);

/* The request's GPUs in the order picked, or NULL if too few fit. */
extern GpuPick *gpus_choose(const Allocator *alloc, const Gpus *gpus, const GpuRequest *request);

/*
 * The GPUs that come nearest to fitting, for a write that is the guard's to
 * refuse.  Where too few are suitable it names GPUs that do not exist.
 */
extern GpuPick *gpus_nearest(const Allocator *alloc, const Gpus *gpus, const GpuRequest *request);

extern Resources gpus_pins(const Allocator *alloc, const GpuPick *picks, int count);

#endif
