#nullable enable

namespace Cellmesh.Wire
{
    using System;
    using System.IO;
    using System.Text;

    /// <summary>Reads bytes from the server in order. Malformed bytes throw only <see cref="InvalidDataException"/>.</summary>
    internal struct Cursor
    {
        private static readonly UTF8Encoding Utf8 = new UTF8Encoding(false, throwOnInvalidBytes: true);
        private ReadOnlyMemory<byte> rest;

        public Cursor(ReadOnlyMemory<byte> bytes) => rest = bytes;

        public readonly bool IsEmpty => rest.IsEmpty;

        public static string Text(ReadOnlyMemory<byte> bytes)
        {
            try
            {
                return Utf8.GetString(bytes.Span);
            }
            catch (DecoderFallbackException)
            {
                throw new InvalidDataException("a string is not UTF-8");
            }
        }

        /// <summary>Decodes a signed integer, for which 0, 1, 2, 3 stand for 0, -1, 1, -2.</summary>
        public static int Unzigzag(ulong number) => (int)((uint)number >> 1) ^ -(int)(number & 1);

        public ReadOnlyMemory<byte> Take(ulong count)
        {
            if (count > (ulong)rest.Length) throw new InvalidDataException("it ends too soon");

            var taken = rest[..(int)count];
            rest = rest[(int)count..];
            return taken;
        }

        public byte Byte() => Take(1).Span[0];

        public ulong BigEndian(int width)
        {
            var number = 0ul;
            foreach (var next in Take((ulong)width).Span) number = number << 8 | next;
            return number;
        }

        public ulong Varint()
        {
            var number = 0ul;
            for (var shift = 0; shift < 64; shift += 7)
            {
                var next = Byte();
                // The tenth byte has room for only one more bit.
                if (shift == 63 && next > 1) break;

                number |= (ulong)(next & 0x7f) << shift;
                if (next < 0x80) return number;
            }
            throw new InvalidDataException("a varint is over 64 bits");
        }
    }
}
