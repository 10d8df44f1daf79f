#nullable enable

namespace Cellmesh.Motion
{
    using System;

    /// <summary>A point or a direction on the ground, in the precision that a <see cref="Walker"/> works in.</summary>
    internal readonly struct Point
    {
        public readonly double X;
        public readonly double Z;

        public Point(double x, double z)
        {
            X = x;
            Z = z;
        }

        public double Length => Math.Sqrt(X * X + Z * Z);

        public static Point operator +(Point one, Point other) => new Point(one.X + other.X, one.Z + other.Z);

        public static Point operator -(Point one, Point other) => new Point(one.X - other.X, one.Z - other.Z);

        public static Point operator *(Point point, double factor) => new Point(point.X * factor, point.Z * factor);

        /// <summary>The way from the nearest point of a tile to this one.</summary>
        public Point AwayFromTile(double x, double z) => this - new Point(Math.Clamp(X, x, x + 1), Math.Clamp(Z, z, z + 1));
    }
}
