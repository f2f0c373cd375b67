/*
 * edits.h
 *	  The write that a question is about: a new booking, or the edit of the one that it ignores.
 */
#ifndef RESCHED_API_QUESTIONS_EDITS_H
#define RESCHED_API_QUESTIONS_EDITS_H

#include "guard/booking/booking.h"
#include "placement/fit.h"

/* If the view ignores one live booking and no other, the write is its edit. */
extern Rehearsal write_in_question(Datum instance, Span span, const BookingSpec *spec, ReadView *view);

#endif
