// Disks that a test can really fill, or cut the power of.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { appendFileSync, copyFileSync, cpSync, mkdirSync, renameSync, rmSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { homeAt } from '../../dist/host/home/home.js';
import { atEnd, scratch } from './story.js';

/** Moves the station's home to a file system of its own. Where this user may mount none, it skips the test and gives undefined. */
export async function onSmallDisk(t, station, mib = 48) {
  const disk = scratch(t);
  if (spawnSync('mount', ['-t', 'tmpfs', '-o', `size=${mib}m`, 'tmpfs', disk]).status !== 0)
    return t.skip('this user cannot mount a small disk');
  atEnd(t, () => spawnSync('umount', ['--lazy', disk]));
  atEnd(t, () => station.stop());
  await station.stop();
  cpSync(station.home.directory, join(disk, 'home'), { recursive: true });
  station.home = homeAt(join(disk, 'home'));
  const filler = join(disk, 'filler');
  return {
    fill(bytesLeft = 0) {
      try {
        for (const chunk = Buffer.alloc(2 ** 22); ;) appendFileSync(filler, chunk);
      } catch (error) {
        if (error.code !== 'ENOSPC') throw error;
      }
      truncateSync(filler, statSync(filler).size - bytesLeft);
    },
    free: () => rmSync(filler),
  };
}

/**
 * An ext4 file system in an image file, which writes nothing out for minutes unless a program syncs. `cutPower` drops all that has not
 * reached the image, so nothing may be writing then. Where this user may mount none, it skips the test and gives undefined.
 */
export function volatileDisk(t) {
  const top = scratch(t);
  const [folder, image, copy] = ['disk', 'image', 'copy'].map((name) => join(top, name));
  mkdirSync(folder);
  const mount = () => spawnSync('mount', ['-o', 'loop,commit=600,noauto_da_alloc', image, folder]).status === 0;
  const unmount = () => spawnSync('umount', ['--lazy', folder]).status === 0;
  spawnSync('mkfs.ext4', ['-E', 'lazy_itable_init=0,lazy_journal_init=0', image, '96M']);
  if (!mount()) return t.skip('this user cannot mount an image file');
  atEnd(t, unmount);
  return {
    folder,
    cutPower() {
      copyFileSync(image, copy);
      assert.ok(unmount());
      renameSync(copy, image);
      assert.ok(mount());
    },
  };
}
