/*
 * shared.c
 *	  The guard's shared memory, which needs no preloading.
 *
 * A few kilobytes come from the slack that the server leaves in its main segment, and hold the handle of a dynamic one
 * that lasts until the server stops.  No booking may fail for the lack of either.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/dsm.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "guard/tally/shared.h"
#include "util/spi.h"

#define SHARED_NAME "resched tallies"
#define SHARED_COUNTERS 256

typedef struct Header
{
	LWLockPadded locks[SHARED_LOCKS];
	Counters counters[SHARED_COUNTERS];
	int tranche;
	dsm_handle segment; /* under the first lock */
} Header;

typedef struct Sizes
{
	Size fixed;
	Size area;
} Sizes;

static Header *header;
static bool lacks_header;
static Segment segment;
static bool lacks_segment;

static void
initialize_header(Header *new)
{
	new->tranche = LWLockNewTrancheId();
	new->segment = DSM_HANDLE_INVALID;
	for (int i = 0; i < SHARED_LOCKS; i++)
		LWLockInitialize(&new->locks[i].lock, new->tranche);
	for (Counters *counters = new->counters; counters < new->counters + SHARED_COUNTERS; counters++)
	{
		pg_atomic_init_u64(&counters->arrivals, 0);
		pg_atomic_init_u64(&counters->removals, 0);
		pg_atomic_init_u32(&counters->tallies, 0);
	}
}

/* The name has the version, since another library may lay it out otherwise, in another database. */
static void
attach_header(void *unused)
{
	Header *found;
	bool existed;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	found = ShmemInitStruct(SHARED_NAME " " RESCHED_VERSION, sizeof(Header), &existed);
	if (!existed)
		initialize_header(found);
	LWLockRelease(AddinShmemInitLock);
	header = found;
	LWLockRegisterTranche(header->tranche, SHARED_NAME);
}

/* Returns false if the work ran out of something. */
static bool
try_to_attach(void (*work)(void *state), void *state)
{
	ErrorData *error = attempt(work, state, true);

	if (error == NULL)
		return true;
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_INSUFFICIENT_RESOURCES)
		ReThrowError(error);
	ereport(LOG, errmsg("resched scans for every check in this session: %s", error->message));
	return false;
}

/* Finding the header takes no memory, and the main segment never gets any back.  So if we lack it, all do. */
Counters *
counters_numbered(int number)
{
	if (header == NULL && !lacks_header)
		lacks_header = !try_to_attach(attach_header, NULL);
	return header == NULL ? NULL : &header->counters[number];
}

int
counters_number(Oid object)
{
	return (int) ((object + murmurhash32(MyDatabaseId)) % SHARED_COUNTERS);
}

Counters *
counters_of(Oid object)
{
	return counters_numbered(counters_number(object));
}

static void
attach_segment(void *state)
{
	const Sizes *sizes = state;
	Size fixed_size = BUFFERALIGN(sizes->fixed);
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	dsm_segment *mapping;
	char *start;
	dsa_area *area;

	LWLockAcquire(&header->locks[0].lock, LW_EXCLUSIVE);
	if (header->segment == DSM_HANDLE_INVALID)
	{
		mapping = dsm_create(fixed_size + sizes->area, 0);
		start = memset(dsm_segment_address(mapping), 0, fixed_size);
		area = dsa_create_in_place(start + fixed_size, sizes->area, header->tranche, mapping);
		dsa_set_size_limit(area, sizes->area);
		dsa_pin(area);
		dsm_pin_segment(mapping);
		header->segment = dsm_segment_handle(mapping);
	}
	else
	{
		mapping = dsm_attach(header->segment);
		start = dsm_segment_address(mapping);
		area = dsa_attach_in_place(start + fixed_size, mapping);
	}
	LWLockRelease(&header->locks[0].lock);
	dsm_pin_mapping(mapping);
	dsa_pin_mapping(area);
	segment = (Segment){header->locks, start, area};
	MemoryContextSwitchTo(caller);
}

const Segment *
shared_segment(Size fixed_size, Size area_size)
{
	if (segment.area == NULL && !lacks_segment)
		lacks_segment =
			header == NULL || !IsUnderPostmaster || !try_to_attach(attach_segment, &(Sizes){fixed_size, area_size});
	return lacks_segment ? NULL : &segment;
}
