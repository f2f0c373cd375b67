/*
 * shared.h
 *	  The guard's shared memory, which needs no preloading.
 */
#ifndef RESCHED_SHARED_H
#define RESCHED_SHARED_H

#include "port/atomics.h"
#include "storage/lwlock.h"
#include "utils/dsa.h"

#define SHARED_LOCKS 16

/* Several objects may share these, which costs only speed. */
typedef struct Counters
{
	pg_atomic_uint64 arrivals; /* of load that no tally was debited with, by table or rule */
	pg_atomic_uint64 removals; /* by table */
	pg_atomic_uint32 tallies;  /* that there are, by rule */
} Counters;

/* NULL if the server has no memory left for them.  No session has them then. */
extern Counters *counters_of(Oid object);

/* The same in two steps, of which the second may be taken in another database. */
extern int counters_number(Oid object);
extern Counters *counters_numbered(int number);

/* The larger part, which is made when it is first needed. */
typedef struct Segment
{
	LWLockPadded *locks;
	void *fixed; /* starts as zeros */
	dsa_area *area;
} Segment;

/* NULL if this session cannot have it, though others may.  The sizes must be the same in every call. */
extern const Segment *shared_segment(Size fixed_size, Size area_size);

#endif
