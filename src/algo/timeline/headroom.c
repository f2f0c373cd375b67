/*
 * headroom.c
 *	  The worst that each dimension comes to during a span.
 */
#include "algo/timeline/headroom.h"

static void
room_clear(Room *room)
{
	for (int i = 0; i < room->count; i++)
		room->extremes[i] = (Extremes){AMOUNT_UNLIMITED, AMOUNT_UNLIMITED, 0, AMOUNT_UNLIMITED};
}

/* It means nothing until it includes a step of a sweep. */
static Room
room_create(const Timeline *timeline, Outlook outlook)
{
	int count = timeline->dimensions->count;
	Room room = {timeline->dimensions, outlook, env_alloc(timeline->env, count, sizeof(Extremes)), count};

	room_clear(&room);
	return room;
}

static void
room_include(Room *room, const Sweep *sweep)
{
	for (int i = 0; i < room->count; i++)
	{
		Extremes *extremes = &room->extremes[i];
		Amount capacity = sweep_capacity(sweep, i, room->outlook);
		Amount shown = sweep_shown_used(sweep, i, room->outlook);

		extremes->capacity = amount_min(extremes->capacity, capacity);
		extremes->free = amount_min(extremes->free, capacity - sweep_used(sweep, i, room->outlook));
		extremes->used = amount_max(extremes->used, shown);
		extremes->spare = amount_min(extremes->spare, amount_max(capacity - shown, 0));
	}
}

Room
room_during(const Timeline *timeline, Span span, Outlook outlook)
{
	Room room = room_create(timeline, outlook);
	Sweep sweep = sweep_begin(timeline, span);

	while (sweep_next_peak(&sweep))
		room_include(&room, &sweep);
	sweep_end(&sweep);
	return room;
}

Room
room_copy(const Room *room)
{
	Room copy = *room;

	copy.extremes = env_alloc(room->dimensions->env, room->count, sizeof(Extremes));
	memcpy(copy.extremes, room->extremes, room->count * sizeof(Extremes));
	return copy;
}

void
room_take(Room *room, Dimensions *dimensions, DimensionClass class, Resources resources, int times)
{
	ResourcesReader reader = resources_reader(resources);
	Quantity quantity;

	while (resources_next(&reader, &quantity))
		if (quantity.amount > 0)
			room->extremes[dimensions_intern(dimensions, class, quantity.name, quantity.length)].free -=
				quantity.amount * times;
}

int
room_times(const Room *room, Dimensions *dimensions, DimensionClass class, Resources resources, int most)
{
	ResourcesReader reader = resources_reader(resources);
	Quantity quantity;

	while (resources_next(&reader, &quantity))
	{
		Amount free = room_free(room, dimensions_intern(dimensions, class, quantity.name, quantity.length));

		if (quantity.amount > 0)
			most = (int) amount_min(most, amount_max(free, 0) / quantity.amount);
	}
	return most;
}

static bool
shows_the_same(const Room *room, const Sweep *sweep, int dimension)
{
	for (int i = 0; i < room->count; i++)
		if ((dimension == NO_DIMENSION ? dimension_class(room->dimensions, i) == CLASS_AMOUNT : i == dimension) &&
			(room->extremes[i].capacity != sweep_capacity(sweep, i, room->outlook) ||
			 room->extremes[i].used != sweep_shown_used(sweep, i, room->outlook)))
			return false;
	return true;
}

void
rooms_by_change(const Timeline *timeline, Span span, int dimension, RoomVisitor visit, void *state)
{
	Room room = room_create(timeline, OUTLOOK_SETTLED);
	Sweep sweep = sweep_begin(timeline, span);
	Instant since = span.start;

	while (sweep_next(&sweep))
	{
		if (sweep.span.start > since && !shows_the_same(&room, &sweep, dimension))
		{
			visit((Span){since, sweep.span.start}, &room, state);
			since = sweep.span.start;
			room_clear(&room);
		}
		room_include(&room, &sweep);
	}
	visit((Span){since, span.end}, &room, state);
}

void
rooms_by_step(const Timeline *timeline, const Instant *bounds, int count, RoomVisitor visit, void *state)
{
	Room room = room_create(timeline, OUTLOOK_SETTLED);
	Sweep sweep = sweep_begin(timeline, (Span){bounds[0], bounds[count]});

	for (int i = 0; i < count; i++)
	{
		room_clear(&room);
		if (sweep.span.end > bounds[i])
			room_include(&room, &sweep);
		while (sweep.span.end < bounds[i + 1] && sweep_next(&sweep))
			room_include(&room, &sweep);
		visit((Span){bounds[i], bounds[i + 1]}, &room, state);
	}
}

Resources
room_resources(const Room *room, RoomPart part, const bool *listed)
{
	const Env *env = room->dimensions->env;
	Quantity *quantities = env_alloc(env, room->count, sizeof(Quantity));
	int count = 0;

	for (int i = 0; i < room->count; i++)
	{
		const Extremes *extremes = &room->extremes[i];
		const Dimension *dimension = &room->dimensions->items[i];
		Amount amount = part == ROOM_CAPACITY ? extremes->capacity
						: part == ROOM_USED	  ? extremes->used
											  : extremes->spare;

		if (dimension->class == CLASS_AMOUNT && (listed[i] || amount > 0))
			quantities[count++] = (Quantity){dimension_name(room->dimensions, i), dimension->length, amount};
	}
	return resources_of(env, quantities, count);
}
