/*
 * headroom.c
 *	  The worst that each dimension comes to during a span.
 */
#include "algo/timeline/headroom.h"

static void
headroom_clear(Headroom *room)
{
	for (int i = 0; i < room->count; i++)
		room->extremes[i] = (Extremes){AMOUNT_UNLIMITED, AMOUNT_UNLIMITED, 0, AMOUNT_UNLIMITED};
}

/* It means nothing until it includes a step of a sweep. */
static Headroom
headroom_create(const Timeline *timeline, Assumption assume)
{
	int count = timeline->dimensions->count;
	Headroom room = {timeline->dimensions, assume, allocate(timeline->alloc, count, sizeof(Extremes)), count};

	headroom_clear(&room);
	return room;
}

static inline void
extremes_include(Extremes *extremes, Amount capacity, Amount used, Amount shown)
{
	extremes->capacity = amount_min(extremes->capacity, capacity);
	extremes->free = amount_min(extremes->free, capacity - used);
	extremes->used = amount_max(extremes->used, shown);
	extremes->spare = amount_min(extremes->spare, amount_max(capacity - shown, 0));
}

/* From which dimension on is the capacity simply the supply, and what is used and shown simply the load? */
static int
first_plain_dimension(const Sweep *sweep, Assumption assume)
{
	const Timeline *timeline = sweep->timeline;

	if (timeline->bounding != BOUNDED_BY_SUPPLY || sweep->has_blocks ||
		sweep_used(sweep, DIMENSION_OCCUPANCY, assume) >= OCCUPANCY_WHOLE)
		return sweep->dimension_count;
	return timeline->failures != NULL || timeline->taken_beyond != NULL ? DEVICE_TOTALS : 0;
}

static void
headroom_include(Headroom *room, const Sweep *sweep)
{
	Assumption assume = room->assume;
	int plain = first_plain_dimension(sweep, assume);

	for (int i = 0; i < plain; i++)
		extremes_include(&room->extremes[i],
						 sweep_capacity(sweep, i, assume),
						 sweep_used(sweep, i, assume),
						 sweep_shown_used(sweep, i, assume));
	for (int i = plain; i < room->count; i++)
	{
		Amount load = sum_of_loads(sweep->levels[i].load, assume);

		extremes_include(&room->extremes[i], sum_of_supplies(sweep->levels[i].capacity, assume), load, load);
	}
}

Headroom
headroom_during(const Timeline *timeline, Span span, Assumption assume)
{
	Headroom room = headroom_create(timeline, assume);
	Sweep sweep = sweep_begin(timeline, span);

	while (sweep_next_peak(&sweep))
		headroom_include(&room, &sweep);
	sweep_end(&sweep);
	return room;
}

Headroom
headroom_copy(const Headroom *room)
{
	Headroom copy = *room;

	copy.extremes = allocate(room->dimensions->alloc, room->count, sizeof(Extremes));
	memcpy(copy.extremes, room->extremes, room->count * sizeof(Extremes));
	return copy;
}

void
headroom_take(Headroom *room, Dimensions *dimensions, DimensionClass class, Resources resources)
{
	ResourcesReader reader = resources_reader(resources);
	Quantity quantity;

	while (resources_next(&reader, &quantity))
		if (quantity.amount > 0)
			room->extremes[dimensions_intern(dimensions, class, quantity.name, quantity.length)].free -=
				quantity.amount;
}

static bool
shows_the_same(const Headroom *room, const Sweep *sweep, int dimension)
{
	for (int i = 0; i < room->count; i++)
		if ((dimension == NO_DIMENSION ? dimension_class(room->dimensions, i) == CLASS_AMOUNT : i == dimension) &&
			(room->extremes[i].capacity != sweep_capacity(sweep, i, room->assume) ||
			 room->extremes[i].used != sweep_shown_used(sweep, i, room->assume)))
			return false;
	return true;
}

void
headroom_by_change(const Timeline *timeline, Span span, int dimension, HeadroomVisitor visit, void *state)
{
	Headroom room = headroom_create(timeline, ASSUME_SETTLED);
	Sweep sweep = sweep_begin(timeline, span);
	Instant since = span.start;

	while (sweep_next(&sweep))
	{
		if (sweep.span.start > since && !shows_the_same(&room, &sweep, dimension))
		{
			visit((Span){since, sweep.span.start}, &room, state);
			since = sweep.span.start;
			headroom_clear(&room);
		}
		headroom_include(&room, &sweep);
	}
	visit((Span){since, span.end}, &room, state);
}

void
headroom_by_step(const Timeline *timeline, const Instant *bounds, int count, HeadroomVisitor visit, void *state)
{
	Headroom room = headroom_create(timeline, ASSUME_SETTLED);
	Sweep sweep = sweep_begin(timeline, (Span){bounds[0], bounds[count]});

	for (int i = 0; i < count; i++)
	{
		headroom_clear(&room);
		if (sweep.span.end > bounds[i])
			headroom_include(&room, &sweep);
		while (sweep.span.end < bounds[i + 1] && sweep_next(&sweep))
			headroom_include(&room, &sweep);
		visit((Span){bounds[i], bounds[i + 1]}, &room, state);
	}
}

Resources
headroom_resources(const Headroom *room, HeadroomPart part, const bool *listed)
{
	const Allocator *alloc = room->dimensions->alloc;
	Quantity *quantities = allocate(alloc, room->count, sizeof(Quantity));
	int count = 0;

	for (int i = 0; i < room->count; i++)
	{
		const Extremes *extremes = &room->extremes[i];
		const Dimension *dimension = &room->dimensions->items[i];
		Amount amount = part == HEADROOM_CAPACITY ? extremes->capacity
						: part == HEADROOM_USED	  ? extremes->used
												  : extremes->spare;

		if (dimension->class == CLASS_AMOUNT && (listed[i] || amount > 0))
			quantities[count++] = (Quantity){dimension_name(room->dimensions, i), dimension->length, amount};
	}
	return resources_of(alloc, quantities, count);
}
