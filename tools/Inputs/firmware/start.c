#include "lauxlib.h"
#include "lualib.h"

extern char data_start[], data_end[], data_image[], bss_start[], end[], stack_top[];

// Newlib's printf ends here.
int _write(int file, const char *text, int size) {
  (void)file;
  for (int at = 0; at < size; at++)
    *(volatile char *)0x40002000 = text[at];
  return size;
}

void _fini(void) {}

void reset(void) {
  for (char *to = data_start, *from = data_image; to < data_end;)
    *to++ = *from++;
  for (char *to = bss_start; to < end;)
    *to++ = 0;
  lua_State *lua = luaL_newstate();
  luaL_openlibs(lua);
  for (;;)
    (void)luaL_dostring(lua, "print(math.sin(1) // 0.25)");
}

__attribute__((used, section(".vectors"))) static void *const vectors[] = {stack_top, reset};
