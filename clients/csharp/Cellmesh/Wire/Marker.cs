#nullable enable

namespace Cellmesh.Wire
{
    /// <summary>
    /// The first byte of each MessagePack format, named as in the specification. A "fix" format adds its length to that byte.
    /// The formats of one family follow one another, and each has a value or a length twice as wide as the one before.
    /// </summary>
    internal static class Marker
    {
        public const byte FixMap = 0x80;
        public const byte FixArray = 0x90;
        public const byte FixStr = 0xa0;
        public const byte Nil = 0xc0;
        public const byte False = 0xc2;
        public const byte True = 0xc3;
        public const byte Bin8 = 0xc4;
        public const byte Bin32 = 0xc6;
        public const byte Ext8 = 0xc7;
        public const byte Ext32 = 0xc9;
        public const byte Float32 = 0xca;
        public const byte Float64 = 0xcb;
        public const byte UInt8 = 0xcc;
        public const byte UInt64 = 0xcf;
        public const byte Int8 = 0xd0;
        public const byte Int16 = 0xd1;
        public const byte Int32 = 0xd2;
        public const byte Int64 = 0xd3;
        public const byte FixExt16 = 0xd8;
        public const byte Str8 = 0xd9;
        public const byte Str32 = 0xdb;
        public const byte Array16 = 0xdc;
        public const byte Array32 = 0xdd;
        public const byte Map16 = 0xde;
        public const byte Map32 = 0xdf;
        public const byte NegativeFixInt = 0xe0;
    }
}
