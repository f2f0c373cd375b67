/*
 * dimensions.c
 *	  Numbers for the names of dimensions.
 */
#include "algo/timeline/dimensions.h"

#define INITIAL_DIMENSIONS 16
#define INITIAL_NAMES_SIZE 256

#define WORD ((int) sizeof(uint64_t))
#define HALF_WORD ((int) sizeof(uint32_t))

/* 2^64 over the golden ratio. */
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t
load(const char *bytes, size_t size)
{
	uint64_t word = 0;

	memcpy(&word, bytes, size);
	return word;
}

/* The two may overlap, so that no byte beyond the name is read. */
static inline NameEnds
ends_of(const char *name, int length)
{
	if (length >= WORD)
		return (NameEnds){load(name, WORD), load(name + length - WORD, WORD)};
	if (length >= HALF_WORD)
		return (NameEnds){load(name, HALF_WORD), load(name + length - HALF_WORD, HALF_WORD)};
	if (length == 0)
		return (NameEnds){0, 0};
	return (NameEnds){(uint8_t) name[0] << 8 | (uint8_t) name[length / 2], (uint8_t) name[length - 1]};
}

static inline uint64_t
hash_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * HASH_MULTIPLIER;
	return hash ^ hash >> 32;
}

static inline uint32_t
hash_name(const char *name, int length, NameEnds ends)
{
	uint64_t hash = hash_word(hash_word(length, ends.head), ends.tail);

	for (int at = WORD; at < length - WORD; at += WORD)
		hash = hash_word(hash, load(name + at, WORD));
	return (uint32_t) (hash * HASH_MULTIPLIER >> 32);
}

/* The slot that holds the name, or else the empty one where it belongs.  Every amount of every row comes here. */
static inline int *
find_slot(const Dimensions *dimensions, DimensionClass class, const char *name, int length)
{
	uint32_t mask = (uint32_t) dimensions->allocated * 2 - 1;
	NameEnds ends = ends_of(name, length);

	for (uint32_t at = hash_name(name, length, ends) & mask;; at = (at + 1) & mask)
	{
		int dimension = dimensions->slots[at];
		const Dimension *item;

		if (dimension == NO_DIMENSION)
			return &dimensions->slots[at];
		item = &dimensions->items[dimension];
		if (item->ends.head == ends.head && item->ends.tail == ends.tail && item->length == length &&
			item->class == class &&
			(length <= 2 * WORD || memcmp(dimension_name(dimensions, dimension), name, length) == 0))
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
		dimensions->items[*slot] =
			(Dimension){class, length, ends_of(name, length), store_name(dimensions, name, length)};
	}
	return *slot;
}

static int
intern_pin_by_name(Dimensions *dimensions, Pin pin)
{
	char name[PIN_NAME_SIZE];
	int length = pin_name(pin, name);

	return dimensions_intern(dimensions, CLASS_PIN, name, length);
}

int
dimensions_intern_pin(Dimensions *dimensions, Pin pin)
{
	if (pin.ordinal < 0 || pin.ordinal >= USUAL_ORDINALS)
		return intern_pin_by_name(dimensions, pin);
	if (dimensions->of_pin[pin.kind][pin.ordinal] == 0)
		dimensions->of_pin[pin.kind][pin.ordinal] = intern_pin_by_name(dimensions, pin);
	return dimensions->of_pin[pin.kind][pin.ordinal];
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
