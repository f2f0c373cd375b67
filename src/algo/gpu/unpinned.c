/*
 * unpinned.c
 *	  Loads that ask for gpu or gpu_mem on an instance with GPUs, but are pinned to none.
 *
 * They are placed in order of start, each on the first GPUs that fit.  Unlike
 * the fullest GPUs, those stay the same when a booking takes room beside them,
 * so whatever a question has found to fit, the guard then accepts.
 */
#include "algo/gpu/unpinned.h"

#include <stdlib.h>

#include "algo/gpu/memory.h"

static int
pin_named(Dimensions *dimensions, const char *name)
{
	return dimensions_intern(dimensions, CLASS_PIN, name, (int) strlen(name));
}

bool
dimension_is_unpinned(const Dimensions *dimensions, int dimension)
{
	const char *name = dimension_name(dimensions, dimension);

	return dimension_class(dimensions, dimension) == CLASS_PIN &&
		   (strcmp(name, UNPINNED_GPU) == 0 || strcmp(name, UNPINNED_GPU_MEM) == 0);
}

static bool
holds_gpu(const Timeline *timeline, const Entry *entry)
{
	const Holding *holdings = entry_holdings(timeline, entry);

	for (int i = 0; i < entry->count; i++)
		if (holdings[i].amount > 0 && dimension_is_of_gpu(timeline->dimensions, holdings[i].dimension))
			return true;
	return false;
}

/* A GPU of unknown memory takes any gpu_mem without a pin. */
static bool
has_gpu_of_unknown_memory(const Gpus *gpus)
{
	for (int i = 0; i < gpus->count; i++)
		if (gpus->items[i].healthy && gpus->items[i].memory == MEMORY_UNKNOWN)
			return true;
	return false;
}

static bool
is_unpinned(const Timeline *timeline, const Entry *entry, const Gpus *gpus, Instant from)
{
	if (entry->role != ROLE_LOAD || entry->row_state == ROW_OWN_DELETE || entry->span.end <= from ||
		holds_gpu(timeline, entry))
		return false;
	return entry_amount(timeline, entry, DIMENSION_GPU, 0) > 0 ||
		   (entry_memory_asked(timeline, entry) > 0 && !has_gpu_of_unknown_memory(gpus));
}

Span
unpinned_hull(const Timeline *timeline, const Gpus *gpus, Instant from)
{
	Span hull = SPAN_NEVER;

	for (int i = 0; i < timeline->entry_count; i++)
		if (is_unpinned(timeline, &timeline->entries[i], gpus, from))
			hull = span_hull(hull, span_intersect(timeline->entries[i].span, (Span){from, INSTANT_MAX}));
	return hull;
}

/* By the entries' content alone, since every reading must place them alike. */
static int
compare_entries(const void *a, const void *b)
{
	const Entry *one = *(Entry *const *) a;
	const Entry *other = *(Entry *const *) b;

	if (one->span.start != other->span.start)
		return COMPARE(one->span.start, other->span.start);
	return COMPARE(one->id, other->id);
}

/* Flags them too.  Returns their number. */
static int
list_unpinned(Timeline *timeline, const Gpus *gpus, Instant from, Entry ***list)
{
	int count = 0;

	*list = allocate(timeline->alloc, timeline->entry_count, sizeof(Entry *));
	for (int i = 0; i < timeline->entry_count; i++)
	{
		Entry *entry = &timeline->entries[i];

		entry->is_unpinned = is_unpinned(timeline, entry, gpus, from);
		if (entry->is_unpinned)
			(*list)[count++] = entry;
	}
	qsort(*list, count, sizeof(Entry *), compare_entries);
	return count;
}

/* An amount such as gpu=2.5, which a pool allows, is spread evenly over as few GPUs as will hold it. */
static GpuRequest
request_of(const Timeline *timeline, const Entry *entry)
{
	Amount gpu = entry_amount(timeline, entry, DIMENSION_GPU, 0);
	Amount count = amount_min(amount_max((gpu + AMOUNT_ONE - 1) / AMOUNT_ONE, 1), MAX_GPUS_ASKED);

	return (GpuRequest){.count = (int) count,
						.share = (gpu + count - 1) / count,
						.memory = (entry_memory_asked(timeline, entry) + count - 1) / count};
}

static void
hold_gpu(Timeline *timeline, Entry *entry, const Gpu *gpu, const GpuRequest *request)
{
	GpuPick pick = gpu_charge(gpu, request);

	if (pick.share > 0)
		entry_hold_more(timeline, entry, gpu->share_dimension, pick.share);
	if (pick.memory > 0)
		entry_hold_more(timeline, entry, gpu->memory_dimension, pick.memory);
}

static bool
place_entry(Timeline *timeline, Entry *entry, Gpus *gpus, Instant from)
{
	Headroom room = headroom_during(timeline, span_intersect(entry->span, (Span){from, INSTANT_MAX}), ASSUME_WORST);
	GpuRequest request = request_of(timeline, entry);
	int placed = 0;

	timeline->alloc->check_cancel();
	gpus_measure(gpus, &room);
	deallocate(timeline->alloc, room.extremes);
	for (int i = 0; i < gpus->count && placed < request.count; i++)
	{
		if (gpu_fits(&gpus->items[i], &request))
		{
			hold_gpu(timeline, entry, &gpus->items[i], &request);
			placed++;
		}
	}
	return placed == request.count;
}

static void
hold_unpinned(Timeline *timeline, Entry *entry)
{
	Amount gpu = entry_amount(timeline, entry, DIMENSION_GPU, 0);
	Amount memory = entry_memory_asked(timeline, entry);

	if (gpu > 0)
		entry_hold_more(timeline, entry, pin_named(timeline->dimensions, UNPINNED_GPU), gpu);
	if (memory > 0)
		entry_hold_more(timeline, entry, pin_named(timeline->dimensions, UNPINNED_GPU_MEM), memory);
}

/*
 * It might be on any GPU, so nothing else may have the room that it would need there.  On a failed one it would be
 * taken off the totals.
 */
static void
hold_every_gpu(Timeline *timeline, Entry *entry, const Gpus *gpus)
{
	GpuRequest request = request_of(timeline, entry);

	timeline->alloc->check_cancel();
	for (int i = 0; i < gpus->count; i++)
		if (gpus->items[i].healthy)
			hold_gpu(timeline, entry, &gpus->items[i], &request);
	hold_unpinned(timeline, entry);
}

/* Makes the two dimensions count as tightened, so that a check which asks about them fails. */
static void
withdraw_supply(Timeline *timeline)
{
	timeline_add(timeline, ROLE_SUPPLY, ROW_OWN_DELETE, SPAN_ALWAYS);
	timeline_hold(timeline, pin_named(timeline->dimensions, UNPINNED_GPU), AMOUNT_UNLIMITED);
	timeline_hold(timeline, pin_named(timeline->dimensions, UNPINNED_GPU_MEM), AMOUNT_UNLIMITED);
}

bool
unpinned_place(Timeline *timeline, Gpus *gpus, Instant from)
{
	Entry **entries;
	int count = list_unpinned(timeline, gpus, from, &entries);
	Entry *unplaced = allocate(timeline->alloc, count, sizeof(Entry));
	int placed = 0;

	for (int i = 0; i < count; i++)
		unplaced[i] = *entries[i];
	while (placed < count && place_entry(timeline, entries[placed], gpus, from))
		placed++;
	if (placed == count)
		return true;

	/* Any of them may have taken the GPUs that the last one needed. */
	for (int i = 0; i < count; i++)
	{
		*entries[i] = unplaced[i];
		hold_every_gpu(timeline, entries[i], gpus);
	}
	withdraw_supply(timeline);
	return false;
}

void
unpinned_show(Timeline *timeline, const Gpus *gpus, Instant from)
{
	Entry **entries;
	int count = list_unpinned(timeline, gpus, from, &entries);

	for (int i = 0; i < count; i++)
		hold_unpinned(timeline, entries[i]);
}

void
unpinned_note(Timeline *versions)
{
	for (int i = 0; i < versions->entry_count; i++)
		if (!holds_gpu(versions, &versions->entries[i]))
			hold_unpinned(versions, &versions->entries[i]);
}

static bool
is_noted(const Timeline *versions, const Entry *entry)
{
	const Holding *holdings = entry_holdings(versions, entry);

	return entry->count > 0 && dimension_is_unpinned(versions->dimensions, holdings[entry->count - 1].dimension);
}

void
growth_add_gpu_needs(const Timeline *versions, Growth *growth)
{
	GpuRequest new = request_of(versions, &versions->entries[0]);
	GpuRequest old = request_of(versions, &versions->entries[1]);

	if (!is_noted(versions, &versions->entries[0]))
		growth_add_changed_memory(versions, growth);
	else if (new.share > old.share || new.memory > old.memory || (new.memory == 0 && old.memory > 0))
		growth_add_unpinned(versions->dimensions, growth, versions->entries[0].span);
}

void
growth_add_unpinned(Dimensions *dimensions, Growth *growth, Span span)
{
	growth_add(dimensions->alloc, growth, span, pin_named(dimensions, UNPINNED_GPU));
	growth_add(dimensions->alloc, growth, span, pin_named(dimensions, UNPINNED_GPU_MEM));
}
