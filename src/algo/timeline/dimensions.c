/*
 * dimensions.c
 *	  Numbers for the names of dimensions.
 */
#include "algo/timeline/dimensions.h"

#define INITIAL_DIMENSIONS 16
#define INITIAL_NAMES_SIZE 256

static uint32_t
hash_name(const char *name, int length)
{
	uint32_t hash = 2166136261U;

	for (int i = 0; i < length; i++)
		hash = (hash ^ (uint8_t) name[i]) * 16777619U;
	return hash ^ (hash >> 15);
}

/* The slot that holds the name, or else the empty one where it belongs. */
static int *
find_slot(const Dimensions *dimensions, DimensionClass class, const char *name, int length)
{
	uint32_t mask = (uint32_t) dimensions->allocated * 2 - 1;

	for (uint32_t at = hash_name(name, length) & mask;; at = (at + 1) & mask)
	{
		int dimension = dimensions->slots[at];

		if (dimension == NO_DIMENSION ||
			(dimensions->items[dimension].class == class && dimensions->items[dimension].length == length &&
			 memcmp(dimension_name(dimensions, dimension), name, length) == 0))
			return &dimensions->slots[at];
	}
}

static void
grow(Dimensions *dimensions, int allocated)
{
	dimensions->allocated = allocated;
	dimensions->items = dimensions->alloc->resize(dimensions->items, allocated * sizeof(Dimension));
	dimensions->slots = dimensions->alloc->resize(dimensions->slots, allocated * sizeof(int) * 2);
	for (int i = 0; i < allocated * 2; i++)
		dimensions->slots[i] = NO_DIMENSION;
	for (int i = 0; i < dimensions->count; i++)
	{
		const Dimension *item = &dimensions->items[i];

		*find_slot(dimensions, item->class, dimension_name(dimensions, i), item->length) = i;
	}
}

static size_t
store_name(Dimensions *dimensions, const char *name, int length)
{
	size_t offset = dimensions->names_size;

	dimensions->names_size += (size_t) length + 1;
	if (dimensions->names_size > dimensions->names_allocated)
	{
		dimensions->names_allocated = dimensions->names_size * 2;
		dimensions->names = dimensions->alloc->resize(dimensions->names, dimensions->names_allocated);
	}
	memcpy(dimensions->names + offset, name, length);
	dimensions->names[offset + length] = '\0';
	return offset;
}

Dimensions *
dimensions_create(const Allocator *alloc)
{
	static const char *const fixed[] = {
		[DIMENSION_OCCUPANCY] = "exclusive",
		[DIMENSION_UNASKED_GPU_MEM] = "gpu_mem",
		[DIMENSION_CPU] = "cpu",
		[DIMENSION_GPU] = "gpu",
		[DIMENSION_GPU_MEM] = "gpu_mem",
		[DIMENSION_RAM] = "ram",
		[DIMENSION_UNITS] = "units",
	};
	Dimensions *dimensions = allocate_zeroed(alloc, 1, sizeof(Dimensions));

	dimensions->alloc = alloc;
	dimensions->names_allocated = INITIAL_NAMES_SIZE;
	dimensions->names = allocate(alloc, INITIAL_NAMES_SIZE, 1);
	grow(dimensions, INITIAL_DIMENSIONS);
	for (int i = 0; i <= DIMENSION_UNITS; i++)
		dimensions_intern(
			dimensions, i < DIMENSION_CPU ? CLASS_INTERNAL : CLASS_AMOUNT, fixed[i], (int) strlen(fixed[i]));
	return dimensions;
}

int
dimensions_intern(Dimensions *dimensions, DimensionClass class, const char *name, int length)
{
	int *slot;

	if (dimensions->count == dimensions->allocated)
		grow(dimensions, dimensions->allocated * 2);
	slot = find_slot(dimensions, class, name, length);
	if (*slot == NO_DIMENSION)
	{
		*slot = dimensions->count++;
		dimensions->items[*slot] = (Dimension){class, length, store_name(dimensions, name, length)};
	}
	return *slot;
}

int
dimensions_intern_pin(Dimensions *dimensions, Pin pin)
{
	char name[PIN_NAME_SIZE];
	int length = pin_name(pin, name);

	return dimensions_intern(dimensions, CLASS_PIN, name, length);
}

char *
dimension_figure(const Dimensions *dimensions, int dimension, Amount amount)
{
	char *text = allocate(dimensions->alloc, AMOUNT_TEXT_SIZE, 1);

	if (dimension_counts_bytes(dimensions, dimension))
		amount_format_bytes(amount, text);
	else
		amount_format(amount, text);
	return text;
}
