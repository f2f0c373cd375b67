/*
 * tried_rows.h
 *	  The rows of try_book(): those of book(), and whether and why not.
 */
#ifndef RESCHED_API_BOOKING_TRIED_ROWS_H
#define RESCHED_API_BOOKING_TRIED_ROWS_H

#include "api/booking/insert.h"
#include "api/common/srf.h"

extern void rows_add_booked(const Rows *rows, const QueryResult *booked, int row);
extern void rows_add_refused(const Rows *rows, const BookCall *call, const char *reason);

/* Fulfils the call, and adds its rows or else one that says why not. */
extern void rows_add_tried(const Rows *rows, const BookCall *call, const Stamp *stamp, bool retries);

#endif
