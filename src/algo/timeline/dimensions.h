/*
 * dimensions.h
 *	  Numbers for the names of dimensions, so that a sweep compares no names.
 */
#ifndef RESCHED_DIMENSIONS_H
#define RESCHED_DIMENSIONS_H

#include "algo/value/pins.h"

/* Each class has its own names: "gpu/0" in a demand is not the pin of that name. */
typedef enum DimensionClass
{
	CLASS_INTERNAL,
	CLASS_AMOUNT,
	CLASS_PIN,
	CLASS_GAUGE /* an amount's name, a zero byte, and what tells it from other measures of that amount */
} DimensionClass;

/* The dimensions that every dictionary starts with. */
enum
{
	/*
	 * An instance has OCCUPANCY_WHOLE of this.  An exclusive booking holds all
	 * of it, and any other that holds something holds OCCUPANCY_PART.
	 */
	DIMENSION_OCCUPANCY,

	/* Memory that a booking's GPUs give it beyond its gpu_mem.  Shown, but not judged. */
	DIMENSION_UNASKED_GPU_MEM,

	DIMENSION_CPU,
	DIMENSION_GPU,
	DIMENSION_GPU_MEM,
	DIMENSION_RAM,
	DIMENSION_UNITS
};

/* The dimensions below this include all that devices are parts of: cpu, gpu, gpu_mem and ram. */
#define DEVICE_TOTALS DIMENSION_UNITS

#define OCCUPANCY_PART ((Amount) 1)
#define OCCUPANCY_WHOLE ((Amount) 1 << 48)

#define NO_DIMENSION (-1)

/* Devices with ordinals below this are found without spelling their names. */
#define USUAL_ORDINALS 16

/* A name's first and last bytes.  With its length, they tell a short name from all others. */
typedef struct NameEnds
{
	uint64_t head;
	uint64_t tail;
} NameEnds;

typedef struct Dimension
{
	DimensionClass class;
	int length;
	NameEnds ends;
	size_t offset; /* of the name */
} Dimension;

typedef struct Dimensions
{
	const Allocator *alloc;
	Dimension *items;
	int count;
	int allocated;
	char *names;
	size_t names_size;
	size_t names_allocated;
	int *slots;							   /* a hash table of twice "allocated" slots */
	int of_pin[PIN_KINDS][USUAL_ORDINALS]; /* 0 until it is asked for */
} Dimensions;

/* All of its memory is taken here and only resized later, so it may outlive what uses it. */
extern Dimensions *dimensions_create(const Allocator *alloc);

extern int dimensions_intern(Dimensions *dimensions, DimensionClass class, const char *name, int length);
extern int dimensions_intern_pin(Dimensions *dimensions, Pin pin);

/* An amount as people read it: in units if the dimension counts bytes. */
extern char *dimension_figure(const Dimensions *dimensions, int dimension, Amount amount);

/* Terminated, and valid until another dimension is added. */
static inline const char *
dimension_name(const Dimensions *dimensions, int dimension)
{
	return dimensions->names + dimensions->items[dimension].offset;
}

static inline DimensionClass
dimension_class(const Dimensions *dimensions, int dimension)
{
	return dimensions->items[dimension].class;
}

/* The others record what is only shown as used. */
static inline bool
dimension_is_judged(const Dimensions *dimensions, int dimension)
{
	return dimension == DIMENSION_OCCUPANCY || dimension_class(dimensions, dimension) != CLASS_INTERNAL;
}

static inline bool
dimension_counts_bytes(const Dimensions *dimensions, int dimension)
{
	return name_counts_bytes(dimension_name(dimensions, dimension),
							 (int) strlen(dimension_name(dimensions, dimension)));
}

#endif
