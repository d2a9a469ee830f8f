/* The terminal: all that knows ncurses. */
#pragma once

#include "top/page.h"

/* Other keys are their byte. */
enum key {
    PRESSED_NOTHING = -1,
    PRESSED_TAB = '\t',
    PRESSED_ENTER = '\n',
    PRESSED_ESCAPE = 27,
    PRESSED_UP = 256,
    PRESSED_DOWN,
    PRESSED_LEFT,
    PRESSED_RIGHT,
    PRESSED_PAGE_UP,
    PRESSED_PAGE_DOWN,
    PRESSED_HOME,
    PRESSED_END,
    PRESSED_BACKSPACE,
    PRESSED_BACK_TAB,
    PRESSED_OTHER, /* or the size has changed */
    PRESSED_HANG_UP,
};

/* Exits with a message if there is no terminal that will do. Any exit restores it. */
void terminal_open(void);
void terminal_close(void);

/* Waits that long at most, and less if a signal comes. */
int terminal_read_key(int patience_ms);

/* An empty page of the terminal's size. */
struct page terminal_page(void);

/* Takes the text of a struct line. */
void terminal_clear(void);
void terminal_put(int row, const char *text, bool is_reversed);
void terminal_show(void);

/* Makes the next showing start from scratch, as after another program has written here. */
void terminal_forget(void);
