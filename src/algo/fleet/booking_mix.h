/*
 * booking_mix.h
 *	  What a fleet's bookings of GPUs ask for, as a guide to those that are to come.
 */
#ifndef RESCHED_BOOKING_MIX_H
#define RESCHED_BOOKING_MIX_H

#include "algo/gpu/gpu.h"

/* Bookings that hold fewer GPUs than this say too little of what is usual. */
#define MIX_LEAST_GPUS 64

/* A model that is held by a booking that named models. */
typedef struct WantedModel
{
	const char *name;
	Amount held;  /* by such bookings */
	Amount whole; /* of all healthy GPUs of the model */
} WantedModel;

/* It starts as zeros. */
typedef struct BookingMix
{
	Amount gpu;
	Amount cpu;
	Amount ram;
	WantedModel *wanted;
	int wanted_count;
	int wanted_allocated;
} BookingMix;

/* Adds an instance's bookings that meet the span.  The GPUs must outlive the mix. */
extern void mix_add_bookings(BookingMix *mix, const Timeline *timeline, const Gpus *gpus, Span span);

/* Adds an instance's GPUs, once the bookings of all instances have been added. */
extern void mix_add_gpus(BookingMix *mix, const Gpus *gpus);

static inline bool
mix_is_telling(const BookingMix *mix)
{
	return mix->gpu >= MIX_LEAST_GPUS * AMOUNT_ONE;
}

/* The part of a model, which may be NULL, that is held by bookings that named models. */
extern double mix_wanted_part(const BookingMix *mix, const char *model);

#endif
